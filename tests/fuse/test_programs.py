import pytest
from fuse.programs import check_program


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start", range(0, 400, 100))
def test_random_programs_do_the_same_fused(start):
    deferred = [check_program(seed) for seed in range(start, start + 100)]
    assert sum(map(bool, deferred)) > 80
