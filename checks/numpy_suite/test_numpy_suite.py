"""NumPy's own tests, from the installed package, with the dialect in place of its functions."""

from checks.numpy_suite import swap

SUITES = {
    "_core.tests.test_shape_base": """TestAtleast1d TestAtleast2d TestAtleast3d TestHstack
        TestVstack TestConcatenate test_stack test_stack_out_and_dtype test_unstack TestBlock""",
    "_core.tests.test_numeric": """TestResize TestRoll TestRollaxis TestMoveaxis
        TestNonarrayArgs""",
    "lib.tests.test_shape_base": """TestTakeAlongAxis TestExpandDims TestArraySplit TestSplit
        TestColumnStack TestDstack TestHsplit TestVsplit TestDsplit TestSqueeze TestTile""",
    "lib.tests.test_function_base": "TestRot90 TestFlip TestDelete",
    "lib.tests.test_twodim_base": "TestFliplr TestFlipud",
    "lib.tests.test_arraypad": """TestConditionalShortcuts TestConstant TestReflect
        TestEmptyArray TestSymmetric TestWrap TestEdge TestPadWidth test_kwargs
        test_constant_zero_default test_unsupported_mode test_non_contiguous_array
        test_dtype_persistence test_pad_dict_pad_width""",
    "lib.tests.test_stride_tricks": """test_same test_broadcast_kwargs test_one_off
        test_same_input_shapes
        test_two_compatible_by_ones_input_shapes test_two_compatible_by_prepending_ones_input_shapes
        test_incompatible_shapes_raise_valueerror test_same_as_ufunc test_broadcast_to_succeeds
        test_broadcast_to_raises TestSlidingWindowView""",
    "fft.tests.test_helper": "TestFFTShift",
}
for path, names in SUITES.items():
    globals().update(swap.tests_of(path, names))
