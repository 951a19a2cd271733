import time


def until(condition):
    """What `condition` gives once it is true. There is no limit but the test's own."""
    while not (result := condition()):
        time.sleep(0.01)
    return result
