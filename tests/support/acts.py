"""What simulated people do in scripted video."""


def sit(seconds):
    return lambda motion: motion.wait(seconds)


def dine(mouthfuls, covered_s=0):
    def act(motion):
        for number in range(mouthfuls):
            motion.wait(2)
            motion.drink() if number % 4 == 2 else motion.eat()
            if covered_s and number == mouthfuls // 2:
                motion.wait(1)
                motion.cover(covered_s)
        motion.wait(3)

    return act


def swallow_on_command(count):
    """An RSST, with its lead-in and a swallow after time is up."""

    def act(motion):
        for number in range(count):
            motion.wait(3.3 + number * 28.5 / count - motion._now_s)
            motion.saliva()
        motion.wait(34 - motion._now_s)
        motion.saliva()
        motion.wait(1)

    return act


def truth_of(motion, start_s):
    """When the meal began and ended, and its swallows."""
    swallows = [label for label in motion.labels if label.is_swallow]
    return start_s + min(motion.chews_s[0], swallows[0].start_s), start_s + swallows[-1].end_s, len(swallows)
