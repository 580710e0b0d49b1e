"""Turns what follows `edge run` into model files and options."""

import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from edge.config.bundle import BUNDLE_FILE, is_bundle, load_bundle
from edge.config.model_files import (
    FoundFile,
    ModelFile,
    file_stamp,
    label_files,
    models_under,
    name_files,
    preprocessing_files,
    weight_files,
    without_precision,
)
from edge.config.places import places, shipped_dir, similar_name
from edge.config.suite import (
    Options,
    Suite,
    check_options,
    load_suite,
    located,
    merge,
)
from edge.errors import InputError
from edge.runtimes import MODEL_SUFFIXES, RUNTIMES, USUAL_SUFFIXES
from edge.wording import did_you_mean

DEFAULT_SUITE = "quick"
MAX_VARIANTS = 1000

SUITE_SUFFIXES = (".yaml", ".yml")
_MAX_NAME_LENGTH = 60
_KEPT_LENGTH = 53  # of a longer name, which leaves room for its mark


class Request(Struct, frozen=True):
    name: str  # the series
    files: list[ModelFile]
    options: Options
    old_files: list[ModelFile] = []  # what `--against` names
    # `edge measure`: each as it was typed, and its words. No file can add to these.
    commands: list[tuple[str, list[str]]] = []

    def fingerprint(self) -> str:
        """Changes with whatever would be measured differently, and not with how it is shown."""
        options = structs.replace(self.options, name=None, check=False, json=False, quiet=False)
        paths = [options.labels, options.classes]
        for file in self.files:
            paths += [file.path, *chain(*label_files(file.path, file.family))]
            paths += preprocessing_files(file.path) + weight_files(file.path, file_stamp(file.path))
        state = (options, self.files, [(path, file_stamp(path)) for path in paths if path])
        text = ascii(msgspec.to_builtins(state, enc_hook=str))
        return _digest(text)[:16]


def starter_dir() -> Path:
    return shipped_dir("profiles") / "starter"


def resolve(targets: Sequence[str], flags: Options) -> Request:
    found = [find_target(str(target)) for target in targets] or [_suites()[DEFAULT_SUITE]]
    suites = [load_suite(path) for path in dict.fromkeys(found) if is_suite(path)]
    if len(suites) > 1:
        raise InputError(
            f"{suites[0].path} and {suites[1].path} are both suites, each with its own options. "
            "Run them one after the other."
        )
    options = merge(suites[0].options, flags) if suites else flags
    check_options(options, suites[0] if suites else None)
    sources = [
        source for path in found for source in (_listed(suites[0]) if is_suite(path) else [path])
    ]
    paths = _for_runtimes(_model_paths(sources, found[0]), options.runtime)
    _check_variant_count(len(paths), options)
    files = _model_files(paths)
    networks = {f.path.parent if f.bundle else without_precision(f.family) for f in files}
    options = structs.replace(options, several_targets=len(set(sources)) > 1 or len(networks) > 1)
    if not options.against:
        return Request(options.name or series_name(found), files, options)
    old = find_target(options.against)
    if is_suite(old):
        raise InputError(f"--against {old} is a suite. Give a model file, a bundle or a folder.")
    name = options.name or f"{series_name(found)} against {series_name([old])}"
    old_paths = _for_runtimes(_model_paths([old], old), options.runtime)
    return Request(name, files, options, _model_files(old_paths))


def find_target(target: str, suite: Suite | None = None) -> Path:
    """A path that exists wins over a name."""
    typed = target.replace("\\", "/") if suite else target
    path = located(typed, suite.path.parent if suite else Path())
    if target and os.path.lexists(path):
        path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        return path.parent if path.name == BUNDLE_FILE else path
    known = _model_names() | ({} if suite else _suites())
    by_case = {name.lower(): place for name, place in known.items()}
    bare = target.removesuffix(".yaml")
    if place := known.get(bare) or by_case.get(bare.lower()):
        return place
    where = f"{suite.path}: " if suite else ""
    zoo = [entry.stem for entry in (shipped_dir("profiles") / "models").glob("*.yaml")]
    if target.lower() in zoo:
        raise InputError(
            f"{where}{target} is in the zoo but is not built here. Run `edge model build "
            f"{target.lower()}`, or copy its bundle to {places().models_dir}."
        )
    for folder in path.parents:
        if os.path.isdir(folder) and not os.access(folder, os.X_OK):  # noqa: PTH112
            raise InputError(f"{where}{folder} is closed to this user. Join its group.")
    if path.suffix or "/" in typed:
        raise InputError(f"{where}{path} does not exist.{similar_name(path) or ' Check the path.'}")
    hint = did_you_mean(target, [*known, *zoo]) or f" The names here are {', '.join(known)}."
    raise InputError(f"{where}'{target}' is not a file, a folder, a suite or a model.{hint}")


def bundle_folders() -> dict[str, Path]:
    paths = sorted(places().models_dir.glob(f"*/{BUNDLE_FILE}"))
    return {path.parent.name: path.parent for path in paths} | {"starter": starter_dir()}


def find_suite(name: str) -> Path | None:
    return Path(name) if is_suite(Path(name)) else _suites().get(name)


def _model_names() -> dict[str, Path]:
    return bundle_folders() | {"models": places().models_dir}


def _suites() -> dict[str, Path]:
    """By name. The user's own replace the shipped ones."""
    folders = (shipped_dir("bench_configs"), places().suites_dir)
    paths = (path for folder in folders for path in sorted(folder.glob("[!.]*")))
    return {path.stem: path for path in paths if is_suite(path)}


def is_suite(path: Path) -> bool:
    return path.suffix.lower() in SUITE_SUFFIXES and not path.is_dir()


def _listed(suite: Suite) -> list[Path]:
    _check_variant_count(len(suite.targets), Options())
    paths = [find_target(target, suite) for target in suite.targets]
    if inner := next(filter(is_suite, paths), None):
        raise InputError(f"{suite.path}: {inner.name} is a suite too. List its targets instead.")
    return [_trained(suite), *paths] if suite.train else paths


def _trained(study: Suite) -> Path:
    folder = places().models_dir / study.path.stem
    if not any(folder.glob(f"*/{BUNDLE_FILE}")):
        raise InputError(
            f"the study {folder.name} is not trained here. Run `edge model train {folder.name} "
            f"--data PHOTOS`, or copy its bundles to {folder}."
        )
    return folder


def _model_paths(sources: Sequence[Path], first_target: Path) -> dict[Path, Path]:
    """Each model file, and the target that led to it: itself, if it was named."""
    if not sources:
        raise InputError(f"{first_target} has no targets. Add a line such as `targets: [starter]`.")
    paths: dict[Path, Path] = {}
    named = set(sources)
    for source in dict.fromkeys(sources):
        if source.is_dir():
            inside = list(islice(models_under(source), MAX_VARIANTS + 1))
        else:
            inside = [source] if source.exists() or source.is_symlink() else []
        if not inside and source != places().models_dir:
            raise _no_models(source)
        paths |= {path: path if path in named else source for path in inside}
    if not paths:
        raise _no_models(sources[0])
    if odd := next((path for path in paths if path in named and not path.is_file()), None):
        raise InputError(f"{odd} is a broken link or not a regular file. Replace or remove it.")
    return paths


def _for_runtimes(paths: dict[Path, Path], runtimes: list[str] | None) -> dict[Path, Path]:
    """Without the files that were found in a format which none of them reads."""
    if not runtimes:
        return paths
    kept = {
        path: target
        for path, target in paths.items()
        # Only the content tells the format of a file with some other suffix.
        if path.suffix.lower() not in MODEL_SUFFIXES
        or any(RUNTIMES[name].can_run(path) for name in runtimes)
    }
    left_out = [path for path in paths if path not in kept and (paths[path] == path or not kept)]
    if left_out:
        able = [name for name, runtime in RUNTIMES.items() if runtime.can_run(left_out[0])]
        raise InputError(
            f"{left_out[0]} does not run on {' or '.join(runtimes)}. "
            f"Give --runtime {' or '.join(able)}, or another file."
        )
    return kept


def _model_files(paths: dict[Path, Path]) -> list[ModelFile]:
    """A damaged model.yaml stops the run only if its bundle, or a file in it, was named."""
    named = {path.parent for path, target in paths.items() if target in (path, path.parent)}
    problems = {
        folder: problem
        for folder in {path.parent for path in paths} - named
        if (problem := _bundle_problem(folder))
    }
    sound = {f.path: f for f in name_files([p for p in paths if p.parent not in problems])}
    files = []
    for path, target in paths.items():
        file = sound.get(path) or ModelFile(path, path.parent.name, path.parent.name)
        if path != target:
            fields = structs.asdict(file)
            file = FoundFile(**fields, target=target, problem=problems.get(path.parent))
        files.append(file)
    return files


def _bundle_problem(folder: Path) -> str | None:
    try:
        if is_bundle(folder):
            load_bundle(folder)
    except InputError as error:
        return str(error)
    return None


def _no_models(folder: Path) -> InputError:
    return InputError(
        f"{folder} holds no {USUAL_SUFFIXES} file. Put a model there or name another; "
        "a folder of photos goes after --data or --source."
    )


def _check_variant_count(file_count: int, options: Options) -> None:
    if file_count * len(options.threads or [0]) * (1 + len(options.fps or [])) > MAX_VARIANTS:
        raise InputError(
            f"model files × thread counts × frame rates come to over {MAX_VARIANTS:,} variants, "
            "the limit for one run. Split it into several."
        )


def series_name(found: Sequence[Path]) -> str:
    """Baselines are stored under it, so it cannot change."""
    name = _joined({path.stem if path.is_file() else path.name for path in found})
    return name if len(name) <= _MAX_NAME_LENGTH else _marked(name[:_KEPT_LENGTH], name)


def commands_name(commands: Iterable[str]) -> str:
    """The series of `edge measure`. A long one loses its paths' folders, and then whole words."""
    import textwrap

    name = _joined(commands)
    if len(name) <= _MAX_NAME_LENGTH:
        return name
    bare = re.sub(r"[^\s+='\"]*/(?=\w)", "", name)
    words = textwrap.wrap(bare, _KEPT_LENGTH - 3, break_on_hyphens=False)
    return _marked(f"{words[0]}...", name)


def _joined(parts: Iterable[str]) -> str:
    return "".join(each if each.isprintable() else "?" for each in "+".join(sorted(parts)))


def _marked(short: str, whole: str) -> str:
    """So that two long names stay apart."""
    return f"{short}-{_digest(whole)[:6]}"


def _digest(text: str) -> str:
    import hashlib  # slow to import, and `edge.load` has no need of it

    return hashlib.sha256(text.encode()).hexdigest()
