import os

import pytest
import torch

from swallow_training.fitting import batches


@pytest.mark.filterwarnings("ignore:.*pin_memory", "ignore:This DataLoader")
@pytest.mark.parametrize("gpu", [False, True])
def test_batches_come_in_order_and_for_a_gpu_from_other_processes(monkeypatch, gpu):
    monkeypatch.setattr(batches, "usable_cores", lambda: 3)
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: gpu)
        patch.setattr(torch.accelerator, "is_available", lambda: False)
        made = batches.made_ahead(lambda plan: (torch.tensor(plan), torch.tensor(os.getpid())), range(9))
    plans, makers = zip(*((int(plan), int(maker)) for plan, maker in made), strict=True)
    assert plans == tuple(range(9))
    assert (len(set(makers)), os.getpid() in makers) == ((2, False) if gpu else (1, True))
