"""For torchrun, which starts a module: `torchrun --nproc-per-node 2 -m swallow_training train ...`."""

from swallow_training.cli import main

if __name__ == "__main__":
    main(prog_name="swallow-model")
