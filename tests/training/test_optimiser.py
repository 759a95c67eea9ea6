import torch

from swallow_training.fitting.optimiser import Muon


def test_muon_takes_the_steps_that_pytorchs_does():
    torch.manual_seed(0)
    for shape in ((24, 16, 3), (64, 16, 1)):
        start = torch.randn(shape) / 10
        ours, theirs = start.clone(), start.flatten(1).clone()
        muon = Muon([ours], decay=0.2)
        reference = torch.optim.Muon([theirs], 0.01, weight_decay=0.2, adjust_lr_fn="match_rms_adamw")
        for _ in range(5):
            ours.grad = torch.randn(shape)
            theirs.grad = ours.grad.flatten(1).clone()
            muon.step(0.01)
            reference.step()
        # PyTorch's rounds to bfloat16.
        assert (ours.flatten(1) - theirs).norm() < 0.02 * (ours - start).norm()
