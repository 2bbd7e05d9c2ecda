"""Names for skills, prompt files and agents, so that two files with one name can both be used."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count

MAX_NAME = 64
Place = tuple[str, ...]  # where a file was found: its source, the folders below that, and its own name


def slug(text: str) -> str:
    """The text as a name that can be typed after a slash."""
    return re.sub(r"[^\w.-]+", "-", text.lower()).strip(".-")[:MAX_NAME] or "unnamed"


def distinct_names(places: Sequence[Place]) -> list[str]:
    """Each gets its own name if it can, else `folder:name`, else `source:name`. An earlier source chooses first."""
    sharing = Counter((place[0], place[-1]) for place in places)
    given: dict[str, None] = {}
    for source, *folders, name in places:
        in_full = ":".join([*map(slug, folders), name])
        plainest = name if sharing[source, name] == 1 else in_full
        numbered = (f"{source}{number}:{in_full}" for number in count(2))
        wishes = chain([plainest, in_full, f"{source}:{in_full}"], numbered)
        given[next(wish for wish in wishes if wish not in given)] = None
    return list(given)


def namesakes(name: str, names: Iterable[str]) -> list[str]:
    """The longer names that `name` alone could mean."""
    return [other for other in names if other.endswith(f":{name}")]
