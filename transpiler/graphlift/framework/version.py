"""`paddle.version`: the release of Paddle whose API graphlift follows."""

full_version = "3.3.1"
major, minor, patch = full_version.split(".")
rc = "0"


def cuda() -> str:
    return "False"


cudnn = cuda
