site_name: restride
site_description: Tensor layout operators, each defined once as an index map

theme:
  name: material
  font: false  # the site then loads nothing from elsewhere
  features: [content.code.copy, navigation.sections, navigation.footer, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

hooks: [docs/hooks.py]

validation:
  omitted_files: warn
  anchors: warn

exclude_docs: |
  *.py
  __pycache__/

# `restride pages -o docs/reference` writes these. Their indexes lead to them.
not_in_nav: /reference/

nav:
  - index.md
  - Guides:
      - guides/loader.md
      - guides/model.md
      - guides/porting.md
      - guides/checkpoint.md
      - guides/volume.md
      - guides/illustrate.md
  - 中文指南:
      - guides/porting.zh.md
      - guides/checkpoint.zh.md
      - guides/illustrate.zh.md
  - Run:
      - running.md
      - fusing.md
      - pipelines.md
      - tensors.md
      - pytorch.md
      - assembling.md
      - large.md
      - accelerators.md
  - Port:
      - checking.md
      - dialects.md
      - comparing.md
      - translating.md
      - converting.md
      - pages.md
  - Draw:
      - drawing.md
      - gallery.md
  - Reference:
      - Operators: reference/en/operators/index.md
      - PyTorch to Paddle: reference/en/paddle/index.md
      - PyTorch to MindSpore: reference/en/mindspore/index.md
  - 中文参考:
      - 算子: reference/zh/operators/index.md
      - PyTorch 到 Paddle: reference/zh/paddle/index.md
      - PyTorch 到 MindSpore: reference/zh/mindspore/index.md
  - About:
      - performance.md
      - limits.md
      - design.md
      - core.md
      - contributing.md
