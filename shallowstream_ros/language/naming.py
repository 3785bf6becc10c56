"""Puts a user's name for a thing into the form on which the second look was fitted: "a red toolbox"."""

import re
import unicodedata
from functools import lru_cache

from shallowstream_ros.language.chinese import in_english

_AFTER_NOUN = r" (?:on|in|with|by|near|next|under|behind|beside|at|of|from|that|which|\w+ing (?:an?|the))\b"
_NO_SINGULAR = {"scissors", "pliers", "tongs", "glasses", "sunglasses", "goggles", "headphones", "trousers"}
_NO_SINGULAR |= {"jeans", "shorts", "clothes", "stairs", "grapes", "skis", "electronics", "supplies"}
_TO_DRINK_FROM = r"\b(wine|beer|water|shot|champagne|drinking|empty|full) glasses$"
_PLURALS = (  # the first that fits holds
    (r"^people$", "person"),
    (r"^children$", "child"),
    (r"men$", "man"),
    (r"^mice$", "mouse"),
    (r"^(sheep|fish|deer)$", r"\1"),
    (r"knives$", "knife"),
    (r"(l|ea|oa|ar)ves$", r"\1f"),
    (r"^(t|p|cook|brown|hood|mov)ies$", r"\1ie"),
    (r"ies$", "y"),
    (r"(ss|sh|ch|[^a]x|^bus|ato|ango)es$", r"\1"),
    (r"([^sui])s$", r"\1"),
)


def plain_name(words: str) -> str:
    """Whose a thing is, or that there is any, is nothing that a picture shows."""
    words = " ".join(words.split()).strip("?.!,。\uff1f")
    words = re.sub(r"( (that|which|who))? (is|are|was|were)(?= )", "", words)
    words = re.sub(r"^(any|some)(one|body)$", "a person", words, flags=re.IGNORECASE)
    words = re.sub(r"^any(one|body)\b", "someone", words, flags=re.IGNORECASE)
    words = re.sub(r"^(any |some |all the |我的|那个|这个|一个)(?=.)", "", words, flags=re.IGNORECASE)
    words = re.sub(r"^An? ", lambda found: found[0].lower(), words)
    if found := re.match(r"(?:the|my|our|your|that|this|those|these) (.+)", words, re.IGNORECASE):
        return with_article(found[1])
    return with_article(english) if (english := in_english(words)) else words


def head_of(name: str) -> str:
    """Return "a cup" of "a cup on the desk"."""
    return re.split(_AFTER_NOUN, name, flags=re.IGNORECASE)[0]


def with_article(name: str) -> str:
    noun = head_of(name).lower()
    if re.search(r"([^su]s|people|men|children)$", noun):
        return name
    return f"{'an' if noun[:1] in 'aeiou' else 'a'} {name}"


def without_article(name: str) -> str:
    return re.sub(r"^an? ", "", name)


def singular(name: str) -> str:
    """Return "a can of soup" for "cans of soup". A crop shows one thing, and matches the singular best."""
    head = head_of(name)
    *qualities, noun = head.split() or [""]
    has_none = noun.lower() in _NO_SINGULAR and not re.search(_TO_DRINK_FROM, head, re.IGNORECASE)
    if head != without_article(head) or not noun.isascii() or has_none:
        return name
    for plural, one in _PLURALS:
        if re.search(plural, noun, re.IGNORECASE):
            noun = re.sub(plural, one, noun, flags=re.IGNORECASE)
            return with_article(" ".join([*qualities, noun]) + name[len(head) :])
    return name


@lru_cache(2**14)
def name_key(words: str) -> str:
    """Return one form for all the ways to write a name: "a pump 3" for "The Pump-3"."""
    spaced = " ".join(re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", words).casefold()))
    bare = re.sub(r"^(the|an?|my|our|your|any) ", "", spaced)
    return singular(with_article(bare)) if bare else ""
