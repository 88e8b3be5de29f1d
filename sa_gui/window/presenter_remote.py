"""Handlers for a presenter remote, which sends Page Down and Page Up."""

from collections.abc import Callable

from sa_gui.models.playback import PlaybackController


def advance_presentation(
    playback: PlaybackController, navigate_relative: Callable[[int], None]
) -> None:
    """Play if paused, seek to the end if playing, or open the next lesson if at the end."""
    if playback.is_running:
        playback.seek_to_end()
    elif playback.target_step < playback.experiment.steps:
        playback.play()
    else:
        navigate_relative(1)


def rewind_presentation(
    playback: PlaybackController, navigate_relative: Callable[[int], None]
) -> None:
    """Seek to step 0, or open the previous lesson if already at step 0."""
    if playback.target_step:
        playback.seek(0)
    else:
        navigate_relative(-1)
