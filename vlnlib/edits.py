"""In what the library's code behind a run differs from the released code.

An *edit* is a definition that was changed in its file, or a *patch* of the running program. Edits
are part of a run's key, so the released code, which has none, keeps its keys from one release to
the next. Only those count that can be reached, name by name, from the code that makes the run.
"""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from vlnlib import loaded
from vlnlib.definitions import Definition, Name, definitions, is_released, on_disk, released
from vlnlib.errors import VLNError
from vlnlib.files import digest
from vlnlib.fingerprint import Fingerprint

if TYPE_CHECKING:
    from vlnlib.records import Run
    from vlnlib.training.config import Config

Edits = dict[str, str]  # a hash, by a name such as "models.heads.L2Stop"
TRAINING = [
    ("vlnlib.training.loop", "Trainer"),
    ("vlnlib.study.folds", "fold_jobs"),
    ("vlnlib.study.folds", "join"),
]
EVALUATION = [("vlnlib.study.evaluation", "evaluate"), ("vlnlib.training.config", "Config")]
# The shared code names these, and a run of this task never gets there.
OTHER_TASK = {
    "streets": {("vlnlib.envs.rooms", "RoomEnv"), ("vlnlib.metrics", "room_scores")},
    "rooms": {("vlnlib.envs.streets", "StreetEnv"), ("vlnlib.metrics", "street_scores")},
}
_first_seen = cache(on_disk)  # for the modules that have not been imported


class _Survey(NamedTuple):
    edits: Edits
    patched: set[Name]
    reached: dict[Name, Definition]  # empty if nothing at all is edited


def edits_of(config: "Config") -> Edits:
    """Those in the running code that would make this run."""
    return _survey_run(config, _running()).edits


def edits_behind(*code: Any, setting: str = "") -> Edits:
    """Those behind some functions and classes: for the key of a file that they fill."""
    return _survey(code, [], setting, _running()).edits


def edited_since(runs: Iterable["Run"]) -> str:
    """A remark that names the code, in memory or in its files, that these runs were not made by."""
    running, saved, names = _running(), _saved(), set()
    runs = [run for run in runs if run.origin != "file"]
    if saved == running and _is_untouched(running):  # the usual case
        runs = [run for run in runs if run.edits]
    for run in {(_parts(run.config), digest(run.edits)): run for run in runs}.values():
        with suppress(VLNError):  # its agent is not declared here
            for sources in (running, saved):
                names |= _differing(_survey_run(run.config, sources).edits, run.edits)
    listed = ", ".join(sorted(names)[:3]) + (", ..." if len(names) > 3 else "")
    return f"the code has been edited since these runs ({listed})" if names else ""


def is_edited() -> bool:
    """Whether any watched file or object differs from the release, if only in a comment."""
    return not (_is_untouched(_running()) and _is_untouched(_saved()))


def mark(edits: Edits) -> dict[str, str]:
    """What sets a run of edited code apart in its name, as in `arc[edited=3fa2b1]`."""
    return {"edited": digest(edits)[:6]} if edits else {}


def is_patched(configs: Iterable["Config"]) -> bool:
    """Whether only this process has the code of these runs."""
    return any(_survey_run(config, _running()).patched for config in _distinct(configs))


def check_in_effect(configs: Iterable["Config"]) -> None:
    """Refuse if the code that would make these runs is not the code that their user sees."""
    saved = _saved()
    for config in _distinct(configs):
        running = _survey_run(config, _running())
        unseen = _differing(running.edits, _survey_run(config, saved).edits)
        unseen |= {module for module, _ in running.reached} & loaded.RELOADED
        if unseen:
            raise VLNError(
                f"{min(unseen)} was edited or reloaded after Python had imported it, so the old "
                "code would run. Restart Python, or the notebook's kernel"
            )
        for module, name in sorted(running.reached.keys() - running.patched):
            own = running.reached[module, name]
            if own.imported and any(x[0] != module for x in own.uses & running.patched):
                raise VLNError(
                    f"{name} was replaced, but {module} had already imported the original. "
                    f"Replace {module}.{name} too"
                )
        for module, name in sorted(loaded.patches().keys() - running.patched):
            # A package only passes its names on, so replacing one there changes nothing.
            passed = definitions(module, _running()[module]).get(name)
            if passed and passed.imported and hasattr(sys.modules[module], "__path__"):
                for home, _ in (passed.uses & running.reached.keys()) - running.patched:
                    raise VLNError(
                        f"{module}.{name} is not the one that runs. Replace {home}.{name}"
                    )


def _differing(first: Edits, second: Edits) -> set[str]:
    return {name for name, _ in first.items() ^ second.items()}


def _parts(config: "Config") -> tuple[str, ...]:
    speaker = config.generated_style if config.generated or config.retold else ""
    return config.dataset, config.agent, config.head, config.observations, speaker


def _distinct(configs: Iterable["Config"]) -> Iterable["Config"]:
    return {_parts(config): config for config in configs}.values()


def _is_untouched(sources: dict[str, str]) -> bool:
    return not loaded.patches() and all(is_released(*pair) for pair in sources.items())


def _running() -> dict[str, str]:
    return _first_seen() | loaded.SOURCES


def _saved() -> dict[str, str]:
    return _running() | on_disk()


def _survey_run(config: "Config", sources: dict[str, str]) -> _Survey:
    roots = EVALUATION + TRAINING if config.learns else EVALUATION
    return _survey(config.code, roots, config.setting, sources)


def _survey(
    code: Sequence[Any], roots: list[Name], setting: str, sources: dict[str, str]
) -> _Survey:
    """Follow the names, from the `roots` and from those that `code` uses."""
    found = _Survey({}, set(), {})
    if _is_untouched(sources):
        return found
    patches = loaded.patches()
    waiting, seen = [*roots, *_Borrower(*code).borrowed], set(OTHER_TASK.get(setting, ()))
    while waiting:
        module, name = this = waiting.pop()
        if this in seen:
            continue
        seen.add(this)
        if f"{module}.{name}" in sources:  # a whole module is imported
            waiting.append((f"{module}.{name}", ""))
        if module not in sources:
            continue
        own, short = definitions(module, sources[module]), module.removeprefix("vlnlib.")
        if name in own:
            found.reached[this] = own[name]
            waiting += own[name].uses
            if own[name].hash not in released().get(module, ()):
                found.edits[f"{short}.{name}"] = own[name].hash
        else:  # all of the module, or a name that may have come with `import *`
            waiting += [(module, other) for other in own if name == "" or other == "*"]
        for (home, member), value in patches.items():
            if home == module and member.partition(".")[0] == name:
                patch = _Borrower([value])
                waiting += patch.borrowed
                found.patched.add((module, member))
                found.edits[f"{short}.{member} (patched)"] = patch.hash
    return found


class _Borrower(Fingerprint):
    """A fingerprint that also notes which of the library's functions and classes are `borrowed`."""

    def __init__(self, *code: Any) -> None:
        self.borrowed: list[Name] = []
        super().__init__(*code)

    def _is_users(self, name: str | None) -> bool:
        return _is_ours(name) or super()._is_users(name)  # so as to look into `plug.L2Stop`

    def _contents(self, thing: Any) -> list[Any]:
        if isinstance(thing, type) and _is_ours(thing.__module__):
            home, details = thing.__module__, []
        elif isinstance(thing, FunctionType) and _is_ours(thing.__globals__.get("__name__")):
            # Not its `__module__`, which `functools.wraps` gives to a user's wrapper too.
            home = thing.__globals__["__name__"]
            details = [thing.__code__, thing.__defaults__, thing.__kwdefaults__]
        else:
            return super()._contents(thing)
        self.borrowed.append((home, thing.__qualname__.partition(".")[0]))
        return [home, thing.__qualname__, *details]


def _is_ours(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "vlnlib"
