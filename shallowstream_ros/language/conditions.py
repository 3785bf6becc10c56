"""What the words of a watch ask of a frame."""

import re

from shallowstream_ros.errors import InvalidError

_LACKING = re.compile(
    r"(?:^|\s+)(?:without|with no|(?:who is |that is )?not (?:wearing|holding|carrying))\s+|^no\s+(?!one\b)",
    re.I,
)
_CHANGES = (
    r"(?:takes?|taking|took|carr(?:y|ies|ying)|walks?|drives?|goes|runs?)\b.*\baway",
    r"(?:is|are|gets?|was|been) (?:taken|removed|moved|stolen|added|replaced)",
    r"removes|steals|moves|exits|returns|disappears|vanishes|opens|closes|picks up|puts (?:down|back)",
    r"(?:some|any)(?:one|body|thing) (?:takes|leaves|drops|changes|starts|stops)",
    r"(?:person|man|woman|worker|car) leaves|(?:changes|starts)$",
    r"no longer|any ?more|again|goes missing",
    r"than (?:before|usual)|for (?:more than|over) \d+ ?(?:s|sec|min|h)\w*",
)
_OVER_TIME = re.compile(rf"\b(?:{'|'.join(_CHANGES)})\b|拿走|取走|离开|消失|变化", re.I)
_COMING = re.compile(r"\s+(?:appears|arrives|enters|comes into view|shows up)\W*$", re.I)


def split_condition(condition: str) -> tuple[str, str]:
    """Return what a condition needs in view, and what it needs absent. Either may be empty."""
    parts = _LACKING.split(_COMING.sub("", condition).strip(" .?"), maxsplit=1)
    return parts[0], "".join(parts[1:])


def check_condition(condition: str) -> None:
    """Each keyframe is judged alone. A thing that "appears" is only a thing in view, so that is allowed."""
    if found := _OVER_TIME.search(_COMING.sub("", condition)):
        raise InvalidError(
            f"condition: '{found[0]}' needs frames to be compared, and a watch judges each alone; "
            "name what one frame would show, such as 'a hand on a bottle' or 'a shelf without bottles'"
        )
