"""The sentences that the product writes itself, in English or Chinese. No model states a time or a place."""

# ruff: noqa: RUF001 - Chinese has its own punctuation

from dataclasses import dataclass
from datetime import datetime

from shallowstream_ros.types import SECOND, WALL_CLOCK_NS, Evidence, Pose, Sighting

_SENTENCES = {
    "not seen": ("I have not seen that.", "我没看到过。"),
    "not seen thing": ("I have not seen {0}.", "我没看到过{0}。"),
    "no": ("No, I have not seen that.", "没有，我没看到过。"),
    "not now": ("No, I do not see that now.", "没有，我现在没看到。"),
    "not in view": ("I do not see that now.", "我现在没看到。"),
    "yes": ("Yes. ", "是的，看到了。"),
    "yes now": ("Yes, I see that now.", "是的，现在看到了。"),
    "agree": ("Yes. ", "是的。"),
    "disagree": ("No. ", "不是。"),
    "cannot": ("I cannot answer that from what I have seen.", "根据我看到的内容，我无法回答。"),
    "which": ("I cannot tell what that refers to. Name the thing.", "我不知道指的是什么，请说出它的名称。"),
    "no clock": (
        "I cannot answer that: I cannot place '{0}' on my frames' clock.",
        "我无法回答：画面的时钟无法确定这个时间。",
    ),
    "no frames": ("I have no frames from that time or place.", "我没有那个时间或地点的画面。"),
    "no pose": ("I cannot answer that: I do not know where I was.", "我无法回答：我不知道当时的位置。"),
    "seen": ("Seen {0}{1}.", "{0}看到{1}。"),
    "first seen": ("First seen {0}{1}.", "第一次是{0}看到{1}。"),
    "last seen": ("Last seen {0}{1}.", "最后一次是{0}看到{1}。"),
    "from": (", from {0}", "，当时我在 {0}"),
    "at": (", at {0}", "，它在 {0}"),
    "in": (", in {0}", "，在{0}"),
    "point": ("x={0:.1f}, y={1:.1f} in {2}", "x={0:.1f}, y={1:.1f}（{2}）"),
    "gone": (" I looked there again {0}, and it was not there.", "{0}我又看了那里，它已不在。"),
    "was at": ("I was at {0}{1}, {2}.", "{2}我在 {0}{1}。"),
    "place": ("{0} is at {1}.", "{0}在 {1}。"),
    "duration": ("In view for {0}. ", "出现了 {0}。"),
    "durations": ("In view for {0} in all, over {1} sightings. ", "共 {1} 次，一共出现了 {0}。"),
    "once": ("Once. ", "1 次。"),
    "times": ("{0} times. ", "{0} 次。"),
    "at least": ("That is a lower bound: I did not check every match. ", "这是下限：我没有检查全部结果。"),
    "things": ("{0}, each at its own position. ", "{0} 个，各在不同的位置。"),
    "first": ("I saw {0} first, {1}, and {2} {3}.", "我先看到{0}（{1}），后看到{2}（{3}）。"),
    "last": ("I saw {0} last, {1}, and {2} {3}.", "我后看到{0}（{1}），先看到{2}（{3}）。"),
    "together": ("I saw both at the same time, {0}.", "两者是{0}同时看到的。"),
    "before": ("Before that, {0}: {1}", "在那之前（{0}）：{1}"),
    "after": ("After that, {0}: {1}", "在那之后（{0}）：{1}"),
    "nothing before": ("I remember no other scene before that.", "在那之前我不记得别的场景。"),
    "nothing after": ("I have seen no other scene since.", "在那之后我没看到别的场景。"),
    "event": ("{0}{1}: {2}", "{0}{1}：{2}"),
    "more events": ("These are the {0} main scenes of {1}.", "这是 {1} 个场景中主要的 {0} 个。"),
    "no visit": (
        "I cannot say: I have no earlier visit to this view.",
        "我无法判断：我以前没有到过这个视角。",
    ),
    "unlike": (
        "I cannot say: this view and my last visit's do not line up.",
        "我无法判断：这次和上次的画面对不上。",
    ),
    "language": (
        "I cannot answer that: my model does not read this language.",
        "我无法回答：我的模型不懂中文，请用英文提问。",
    ),
    "same": ("I see no change since my last visit, {0}.", "与上次（{0}）相比，我没看到变化。"),
    "changed": (
        "The marked part has changed since my last visit, {0}.",
        "与上次（{0}）相比，标出的部分变了。",
    ),
    "no present": (" Times count from the last recorded frame.", "时间从最后一帧算起。"),
    "partial": (
        " This is partial: {0} of the fleet's memories could not be used.",
        "结果不完整：有 {0} 份记忆无法使用。",
    ),
    "by": ("{0}, by {1}", "{0}（来自 {1}）"),
    "just now": ("just now", "刚才"),
    "ago": ("{0} ago", "{0}前"),
    "clock": ("{0} ({1})", "{0}（{1}）"),
    "s": ("{0} s", "{0} 秒"),
    "min": ("{0} min", "{0} 分钟"),
    "h": ("{0} h", "{0} 小时"),
    "days": ("{0} days", "{0} 天"),
}
_UNITS = (("days", 86400), ("h", 3600), ("min", 60))


@dataclass
class Replies:
    chinese: bool
    now: float
    """The offset from which ages count."""
    has_clock: bool
    """Whether that is the node's present, or only the last frame."""
    several: bool = False
    """Whether the memory has several sources, so that a time is given with its own."""
    _gave_age: bool = False

    def __call__(self, sentence: str, *values: object) -> str:
        return _SENTENCES[sentence][self.chinese].format(*values)

    def length(self, seconds: float) -> str:
        unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
        return self(unit, max(round(seconds / size), 1))

    def when(self, frame: Evidence, stamp_ns: int) -> str:
        """Give the age of a stamp near a frame's, its time if it is a wall clock's, and whose it is."""
        words = self._time(frame, stamp_ns)
        return self("by", words, frame.source) if self.several and frame.source else words

    def _time(self, frame: Evidence, stamp_ns: int) -> str:
        self._gave_age, age = True, self.now - offset_at(frame, stamp_ns)
        words = self("ago", self.length(age)) if age >= 2 else self("just now")
        if stamp_ns < WALL_CLOCK_NS:
            return words
        then, today = (datetime.fromtimestamp(stamp_ns / SECOND + later) for later in (0, age))
        return self(
            "clock", words, f"{then:%H:%M:%S}" if then.date() == today.date() else f"{then:%F %H:%M:%S}"
        )

    def point(self, pose: Pose) -> str:
        return self("point", *pose.position[:2], pose.frame_id)

    def named(self, place: str) -> str:
        return self("in", place) if place else ""

    def sighting(self, seen: Sighting, sentence: str = "seen") -> str:
        """Say when it ended, or for "first seen" when it began, and where it was."""
        where, pose = self.named(seen.place), seen.evidence.pose
        if pose and seen.position:
            where += self("at", self.point(Pose(pose.frame_id, seen.position)))
        elif pose:
            where += self("from", self.point(pose))
        stamp_ns = seen.start_ns if sentence == "first seen" else seen.end_ns
        return self(sentence, self.when(seen.evidence, stamp_ns), where)

    def ending(self, left_out: int = 0) -> str:
        """With no clock, say what "ago" has meant; and say if memories were left out."""
        partial = self("partial", left_out) if left_out else ""
        return (self("no present") if self._gave_age and not self.has_clock else "") + partial


def offset_at(frame: Evidence, stamp_ns: int) -> float:
    """Return the place on the timeline of a stamp from the same clock as a frame's."""
    return frame.offset + (stamp_ns - frame.stamp_ns) / SECOND
