"""Labels and metadata from paths: `{subject}/{label}_{style}_*`."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePath

from motiondb.errors import QueryError
from motiondb.formats import SUFFIXES, split_name
from motiondb.formats.registry import without_armature
from motiondb.motion.metadata import clean_meta

_TOKEN = re.compile(r"(\{[^{}/]*\}|\*\*/|\*+|\?)")
_WILDCARDS = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, SUFFIXES))}|\.\*)(?:\.gz)?(?=/|$)", re.IGNORECASE)
_EXAMPLE = "'{subject}/{label}_*'"


class Pattern:
    """It fits the end of a path. Each `{key}` takes as few characters as it can, in one name."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise QueryError(f"the pattern is {text!r:.60}; give text such as {_EXAMPLE}")
        self.text = text
        self.keys: list[str] = []
        text = unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")
        plain = _SUFFIX.sub("", text)
        found = _SUFFIX.search(text)
        self._suffix = found[1].lower() if found else ".*"
        self._level = None if not found else "file" if found.end() == len(text) else "take"
        if re.search(r"[{}]", _TOKEN.sub("", plain)):
            raise QueryError(f"the pattern {self.text!r} has a stray brace; write {_EXAMPLE}")
        if re.search(r"\}\{", plain):
            raise QueryError(f"in the pattern {self.text!r}, put what separates two keys between")
        self._regex = re.compile(f"(?:^|/){''.join(map(self._part, _TOKEN.split(plain)))}$")
        if not self.keys:
            raise QueryError(f"the pattern {self.text!r} names no key; write {_EXAMPLE}")
        clean_meta({key: "" for key in self.keys if key != "label"})

    def of_name(self, name: str) -> dict[str, str] | None:
        """The value of each key, or None if the pattern does not fit."""
        # macOS stores an accent apart from its letter, which no typed filter would equal.
        found = self._regex.search(unicodedata.normalize("NFC", name))
        return dict(zip(self.keys, map(str.strip, found.groups()), strict=True)) if found else None

    def of_file(
        self, path: PurePath, takes: Sequence[str | None], *, several: bool
    ) -> list[dict[str, str] | None]:
        """The same for each of a file's takes, or for None in a format that has none.

        A file of `several` takes counts as their folder, unless the pattern fits none of them that
        way. A suffix in the pattern says where the file is: `{label}.fbx`, `*.fbx/{label}`.
        """
        stem, suffix = split_name(path)
        if self._suffix not in (suffix, ".*"):
            return [None] * len(takes)
        file = (path.parent / stem).as_posix()
        if self._level == "take" or (several and self._level is None):
            own = [x if "|" in self.text else x and without_armature(x) for x in takes]
            values = [self.of_name(f"{file}/{take}") if take else None for take in own]
            if any(values) or self._level == "take":
                return values
        return [self.of_name(file)] * len(takes)

    def _part(self, token: str) -> str:
        if not _TOKEN.fullmatch(token):
            return re.escape(token)
        if not token.startswith("{"):
            return _WILDCARDS.get(token, "[^/]*?")
        key = token[1:-1].strip()
        key = "label" if key.lower() == "label" else key
        if key in self.keys:
            return f"(?P=k{self.keys.index(key)})"
        self.keys.append(key)
        return f"(?P<k{len(self.keys) - 1}>[^/]+?)"
