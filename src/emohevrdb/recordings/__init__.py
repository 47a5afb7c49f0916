"""What the game EmojiHeroVR records: read a headset's log, or build a dataset from sessions."""

from emohevrdb.recordings.building import build
from emohevrdb.recordings.headset_log import Recording, read_recording
from emohevrdb.recordings.report import BuildReport
from emohevrdb.recordings.windows import Windows

__all__ = ["BuildReport", "Recording", "Windows", "build", "read_recording"]
