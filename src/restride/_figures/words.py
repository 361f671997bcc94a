"""All the prose of a figure, in English and Chinese. Code is never translated."""

from collections.abc import Sequence

from restride._figures.story import Story, printable
from restride._plan.box import Shape

LANGUAGES = ("en", "zh")

_CATALOGUE = {
    "axis": ("axis {}", "轴 {}"),
    "shape": ("shape {}", "形状 {}"),
    "scalar": ("scalar", "标量"),
    "empty": ("empty", "空"),
    "shown": ("{:,} of {:,} cells shown", "共 {1:,} 个元素，显示 {0:,} 个"),
    "more": ("{:,} more", "另有 {:,} 个"),
    "step": ("step {}", "第 {} 步"),
    "backward": ("gradient of", "反向传播"),
    "fused": ("fused: {} steps in one pass", "融合结果：{} 步合为一次拷贝"),
    "fused.many": ("fused: {} steps in {} passes", "融合结果：{} 步合为 {} 次拷贝"),
    # The key
    "padding": ("padding", "填充值"),
    "constant": ("padding or constant", "填充值或常量"),
    "dropped": ("not in the result", "不进入输出"),
    "repeated": ("repeated", "被重复使用"),
    "cut": ("boundary between pieces", "各部分的分界"),
    "skipped": ("+n: indices skipped", "+n：省略的下标个数"),
    "padding.grad": ("padding: its gradient is discarded", "填充值：其梯度被丢弃"),
    "dropped.grad": ("unused: gradient 0", "未被使用：梯度为 0"),
    "repeated.grad": ("contributions add", "多份梯度相加"),
    # The page
    "previous": ("Previous", "上一步"),
    "next": ("Next", "下一步"),
    "all": ("All steps", "全部步骤"),
    "hint": (
        "Point at a cell to see where it came from and where it went.",
        "将指针移到任一格上，即可看到它的来源和去向。",
    ),
    # Captions and alt text
    "tensor": ("{} of shape {}", "形状为 {1} 的 {0}"),
    "tensors": ("{} tensors, {} to {}", "{1} 至 {2} 共 {0} 个张量"),
    "nothing": ("no tensor", "空序列"),
    "comma": (", ", "、"),
    "and": (" and ", " 和"),
    "and.code": (" and ", " 和 "),
    "space": (" ", ""),
    "caption": ("{0} turns {1} into {2}.", "{0} 将{1} 变换为{2}。"),
    "caption.grad": (
        "The gradient of {0} flows from {2} back to {1}.",
        "{0} 的梯度从{2} 传回{1}。",
    ),
    "caption.both": ("What {0} make of {1}.", "{0} 对{1} 的处理结果。"),
    "numbered": (
        "Input elements are numbered from 1 and keep their number and colour as they move.",
        "输入元素从 1 开始编号，移动后编号和颜色不变。",
    ),
    "numbered.grad": (
        "The result's gradient is numbered from 1, and each other cell shows the sum it receives.",
        "输出的梯度从 1 开始编号，其余每格是它收到的梯度之和。",
    ),
    "in_order": ("The elements keep their row-major order.", "元素的行优先顺序不变。"),
    "alt.padding": ("Hatched cells are filled in, not moved.", "带斜线的格子是填入的值。"),
    "alt.dropped": ("Dimmed cells do not reach the result.", "变暗的格子不会进入输出。"),
    "alt.repeated": (
        "Cells with a marked corner are used more than once.",
        "带角标的元素被使用不止一次。",
    ),
    "alt.cut": ("Dashed lines mark where pieces meet.", "虚线标出各部分的分界。"),
    "alt.skipped": ("Long axes are abridged.", "较长的轴有省略。"),
    "alt.trail": ("For example, {}.", "例如：{}。"),
    "alt.formula": ("The rule is {}.", "下标公式：{}。"),
}


class Words:
    def __init__(self, lang: str) -> None:
        self.lang = lang
        self._column = LANGUAGES.index(lang)

    def __call__(self, key: str, *values: object) -> str:
        return _CATALOGUE[key][self._column].format(*values)

    def mark(self, kind: str, story: Story) -> str:
        if kind == "padding" and story.constants:
            return self("constant")
        reverse = f"{kind}.grad"
        return self(reverse if story.gradient and reverse in _CATALOGUE else kind)

    def fusion(self, story: Story) -> str:
        return self("fused" if story.passes == 1 else "fused.many", story.steps, story.passes)

    def caption(self, story: Story, call: str | None = None) -> str:
        key = "caption.both" if story.rivals else "caption.grad" if story.gradient else "caption"
        tensors = self._listed(story.inputs), self._listed(story.results)
        return self(key, call or story.call, *map(printable, tensors))

    def alt(self, story: Story) -> str:
        parts = [self.caption(story), self("numbered.grad" if story.gradient else "numbered")]
        parts += [self("in_order")] * story.in_order
        parts += [self(f"alt.{kind}") for kind in story.marks()]
        parts += [self("alt.trail", story.trail)] if story.trail else []
        parts += [self("alt.formula", "; ".join(story.formula))] if story.formula else []
        return printable(self("space").join(parts))

    def _listed(self, tensors: Sequence[tuple[str, Shape]]) -> str:
        if len(tensors) > 4:
            gap = " " if self.lang == "zh" else ""  # between Chinese and a Latin name
            return gap + self("tensors", len(tensors), tensors[0][0], tensors[-1][0])
        *others, last = [self("tensor", *tensor) for tensor in tensors] or [self("nothing")]
        return self("comma").join(others) + self("and") + last if others else last
