"""The sentences that the product writes itself, in English or Chinese. No model states a time or a place."""

# ruff: noqa: RUF001 - Chinese has its own punctuation

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from shallowstream_ros.types import SECOND, WALL_CLOCK_NS, Evidence, Gap, Pose, Sighting

_SENTENCES = {
    "cannot tell": ("I cannot tell: {0}", "我无法判断：{0}"),
    "instead": (" I could say {0}.", "我可以回答：{0}。"),
    "can do": (
        " I could say whether, where and when I saw a thing, and how it looked.",
        "我可以回答是否、何时、在哪里看到过某样东西。",
    ),
    "not seen": ("I have not seen that.", "我没看到过。"),
    "not seen thing": ("I have not seen {0}.", "我没看到过{0}。"),
    "no": ("No, I have not seen that.", "没有，我没看到过。"),
    "not now": ("No, I do not see that {0}.", "没有，我{0}没看到。"),
    "not in view": ("I do not see that {0}.", "我{0}没看到。"),
    "not in view thing": ("I do not see {1} {0}.", "我{0}没看到{1}。"),
    "in view thing": ("I see {1} {0}.", "我{0}看到了{1}。"),
    "yes": ("Yes. ", "是的，看到了。"),
    "yes now": ("Yes, I see that {0}.", "是的，{0}看到了。"),
    "now": ("now", "现在"),
    "last frame": ("in the last recorded frame", "在最后一帧里"),
    "agree": ("Yes. ", "是的。"),
    "disagree": ("No. ", "不是。"),
    "no longer": ("Not when I last looked. ", "我最后一次看的时候已经不在了。"),
    "thing": ("As for {0}: ", "{0}："),
    "as seen": ("That is how it looked {0}.", "这是{0}看到的样子。"),
    "seen": ("Seen {0}{1}.", "{0}看到{1}。"),
    "first seen": ("First seen {0}{1}.", "第一次是{0}看到{1}。"),
    "last seen": ("Last seen {0}{1}.", "最后一次是{0}看到{1}。"),
    "from": (", from {0}", "，当时我在 {0}"),
    "at": (", at {0}", "，它在 {0}"),
    "in": (", in {0}", "，在{0}"),
    "point": ("x={0:.1f}, y={1:.1f} in {2}", "x={0:.1f}, y={1:.1f}（{2}）"),
    "gone": (" I looked there again {0}, and did not see it.", "{0}我又看了那里，没看到它。"),
    "was at": ("I was at {0}{1}, {2}.", "{2}我在 {0}{1}。"),
    "no goal": (" I cannot go there: {0}.", "我无法前往：{0}。"),
    "place": ("{0} is at {1}.", "{0}在 {1}。"),
    "duration": ("In view for {0}. ", "出现了 {0}。"),
    "durations": ("In view for {0} in all, over {1} sightings. ", "共 {1} 次，一共出现了 {0}。"),
    "once": ("Once. ", "1 次。"),
    "times": ("{0} times. ", "{0} 次。"),
    "at least": ("at least {0}", "至少 {0}"),
    "at least once": ("At least once. ", "至少 1 次。"),
    "at least times": ("At least {0} times. ", "至少 {0} 次。"),
    "count": (
        "{0}, each at its own position. I saw the last {1}.",
        "{0} 个，各在不同的位置。最后一个是{1}看到的。",
    ),
    "count in a view": ("{0}, in one view, {1}.", "{0} 个，在{1}的一个画面里。"),
    "list": ("I made out {0}.", "我认出了：{0}。"),
    "several": ("{0} ({1} of them)", "{0}（{1} 个）"),
    "unnamed": (" I could not name {0} more.", "另有 {0} 个认不出。"),
    "list is partial": (" There may be other things.", "可能还有别的东西。"),
    "one picture": (" That is in a single view.", "这只是一个画面里的数量。"),
    "away": ("{0:.1f} m from me, in a straight line.", "直线距离 {0:.1f} 米。"),
    "seen from away": (
        "The spot that I saw it from is {0:.1f} m from me, in a straight line. I lack its own position.",
        "看到它的地方离我直线 {0:.1f} 米，我没有它本身的位置。",
    ),
    "old pose": (" My own position is as of {0}.", "我的位置是{0}的。"),
    "travelled": ("About {0:.1f} m.", "大约 {0:.1f} 米。"),
    "travelled at least": ("At least {0:.1f} m.", "至少 {0:.1f} 米。"),
    "stopped": ("I stopped {0}, at {1}{2}, and stood for {3}.", "我{0}停在 {1}{2}，停了 {3}。"),
    "no stop": ("My poses show no stop of {0} or more.", "我没有停过 {0}以上。"),
    "turned left": ("I turned left, by about {0} degrees, {1}.", "我{1}向左转了约 {0} 度。"),
    "turned right": ("I turned right, by about {0} degrees, {1}.", "我{1}向右转了约 {0} 度。"),
    "turned round": ("I turned round, by about {0} degrees, {1}.", "我{1}掉了头，约 {0} 度。"),
    "no turn": ("My poses show no turn of {0} degrees or more then.", "那时我没有转过 {0} 度以上。"),
    "first": ("I saw {0} first, {1}, and {2} {3}.", "我先看到{0}（{1}），后看到{2}（{3}）。"),
    "last": ("I saw {0} last, {1}, and {2} {3}.", "我后看到{0}（{1}），先看到{2}（{3}）。"),
    "together": ("I saw both at the same time, {0}.", "两者是{0}同时看到的。"),
    "before": ("Before that, {0}: {1}", "在那之前（{0}）：{1}"),
    "after": ("After that, {0}: {1}", "在那之后（{0}）：{1}"),
    "nothing before": ("I remember no other scene before that.", "在那之前我不记得别的场景。"),
    "nothing after": ("I have seen no other scene since.", "在那之后我没看到别的场景。"),
    "event": ("{0}{1}: {2}", "{0}{1}：{2}"),
    "more events": ("These are the {0} main scenes of {1}.", "这是 {1} 个场景中主要的 {0} 个。"),
    "gaps": (" I lack frames from {0}.", "我缺少这些画面：{0}。"),
    "gap": ("{0} for {1}, starting {2} ({3})", "{0} 从{2}起的 {1}（{3}）"),
    "more gaps": ("{0}; and {1} shorter spans", "{0}；以及 {1} 段更短的"),
    "no change": ("I found no such change.", "我没发现这样的变化。"),
    "changes": ("Changes found: {0}. {1}.", "我发现了 {0} 处变化：{1}。"),
    "more changes": (" The list of changes has the other {0}.", "其余 {0} 处见变化列表。"),
    "has appeared": ("{0} has appeared", "出现了 {0}"),
    "has gone": ("{0} has gone", "{0} 不见了"),
    "has moved": ("{0} has moved", "{0} 被移动了"),
    "has altered": ("{0} looks different", "{0} 变了样"),
    "from to": (" from {0} to {1}", "，从 {0} 到 {1}"),
    "at spot": (", at {0}", "，在 {0}"),
    "noticed": (", as seen {0}", "（{0}发现）"),
    "looked at all": (" I looked at all of the earlier views again.", "之前看过的地方我都重新看了。"),
    "looked at": (" I looked at {0:.0%} of the earlier views again.", "之前看过的地方我重新看了 {0:.0%}。"),
    "not looked at": (" I did not look again at {0}.", "没有重新看的：{0}。"),
    "route": ("the route from {0} to {1}", "从 {0} 到 {1} 的路段"),
    "footage": ("what {0} saw for {1}, starting {2}", "{0} 从{2}起的 {1}"),
    "still searching": (" {0} keyframes have not been searched yet.", "还有 {0} 个关键帧没有查过。"),
    "last checked": ("It was there when I last looked. ", "我最后一次看的时候还在。"),
    "moved away": ("It has been moved. ", "它被移动了。"),
    "quotation": ('"{0}"', "“{0}”"),
    "says": ("It says {0}. ", "上面写着{0}。"),
    "nearest sign": ("The nearest sign says {0}. ", "最近的标牌写着{0}。"),
    "note": (' Its note says: "{0}"', "备注：“{0}”"),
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
_REASONS = {
    "unread": ("I cannot use the words {0}.", "我用不上这些词：{0}。"),
    "which": ("I do not know what that refers to. Name the thing.", "我不知道指的是什么，请说出它的名称。"),
    "unknown place": ("I know no place called '{0}'.", "我不知道“{0}”是哪里。"),
    "no clock": ("I cannot place '{0}' on my frames' clock.", "画面的时钟无法确定“{0}”。"),
    "no frames": ("I have no frames from that time or place.", "我没有那个时间或地点的画面。"),
    "no pose": ("I do not know where I was.", "我不知道当时的位置。"),
    "other frame": ("its position and mine are not on one map.", "它的位置和我的不在同一张地图上。"),
    "no history": ("that needs my history, which the request rules out.", "这需要查历史，但请求不允许。"),
    "silent": ("the last frame from {0} came {1}.", "{0} 的最后一帧是{1}的。"),
    "not there now": ("I am not there now.", "我现在不在那里。"),
    "much missing": ("I lack too much of what I saw then.", "那段时间的画面缺得太多。"),
    "near miss": (
        "something looked a little like {0}, but I am not sure.",
        "有东西有点像{0}，但我不能确定。",
    ),
    "unconfirmed": ("I saw {0}, but could not confirm '{1}'.", "我看到过{0}，但不能确认“{1}”。"),
    "never there": ("I have not found {0} there at any time.", "我从未在那里找到过{0}。"),
    "not seen since": ("I know of no later view of that spot. {0}", "之后我没再看过那里。{0}"),
    "unclear since": (
        "I have been there since, and could not make it out. {0}",
        "之后我又去过，但没看清。{0}",
    ),
    "not made out": ("I could not make it out. The picture is in the evidence.", "我没看清，图片见证据。"),
    "language": ("my model does not read this language.", "我的模型不懂中文，请用英文提问。"),
    "not read": (
        "I have not read '{0}' anywhere, but I miss some text.",
        "我没读到过“{0}”，但我会漏掉一些文字。",
    ),
    "nothing read": ("I have read no text there.", "我在那里没读到文字。"),
    "no things": ("that needs things, and this memory keeps none.", "这需要物体记忆，但这份记忆里没有。"),
    "no round": ("I have no earlier round to compare with.", "我没有更早的一轮可供比较。"),
    "no such round": ("I cannot place '{0}'. Rounds so far: {1}.", "无法确定“{0}”，目前共 {1} 轮。"),
    "little revisited": ("I have seen too little of it again.{0}", "我重新看过的地方太少。{0}"),
    "one of several": ("there were several, and not all are still there.", "原来有好几个，并非都还在。"),
    "not checked": ("I have not had the spot of {0} in view again.", "之后我没再看到{0}所在的位置。"),
    "cannot other": (
        "that is nothing that I can answer from what I have seen.",
        "这不是我能根据所见回答的。",
    ),
    "cannot action": (
        "one picture does not show what something did. I could say how it looked, and when I saw it.",
        "一张画面看不出它做了什么。我可以说它的样子，以及何时看到它。",
    ),
    "unsure count": ("I made out about {0}, but some are unclear.", "我大约认出 {0} 个，但有些看不清。"),
    "no support": ("I do not see what the things would be on or in.", "我没找到放东西的那个地方。"),
    "which place": ("name a place, or what the things are on.", "请说出地点，或东西放在什么上面。"),
    "cannot watch": (
        "a question looks only at the past. To be told, set a watch on what one frame would show.",
        "提问只能查过去。若要得到通知，请设置一个监视（watch）。",
    ),
}
"""What follows "I cannot tell"."""
_KINDS = {
    "asks seen": ("whether I saw {0}", "是否看到过{0}"),
    "asks where": ("where I saw {0}", "在哪里看到{0}"),
    "asks still": ("whether {0} is still there", "{0}是否还在"),
    "asks when": ("when I saw {0}", "何时看到{0}"),
    "asks duration": ("how long I saw {0}", "{0}出现了多久"),
    "asks times": ("how often I saw {0}", "看到过几次{0}"),
    "asks order": ("in which order I saw {0}", "看到{0}的先后"),
    "asks beside": ("what I saw before or after {0}", "{0}前后看到了什么"),
    "asks count": ("the number of {0}", "{0}的数量"),
    "asks inventory": ("what is on or in {0}", "{0}有什么"),
    "asks look": ("what a picture of {0} shows", "{0}的画面里有什么"),
    "asks read": ("what is written on {0}", "{0}上写着什么"),
    "asks action": ("what {0} is doing", "{0}在做什么"),
    "asks summary": ("what I saw", "看到了什么"),
    "asks change": ("what changed about {0}", "{0}有什么变化"),
    "asks whereabouts": ("where I was", "我在哪里"),
    "asks distance": ("how far I am from {0}", "我离{0}多远"),
    "asks travelled": ("how far I drove", "我走了多远"),
    "asks stopped": ("when I stopped", "我何时停下"),
    "asks turned": ("which way I turned", "我往哪边转"),
    "the view": ("the scene", "那里"),
    "and": (" and ", "和"),
    "or": (" or ", "或"),
    "during": (", {0}", "，{0}"),
    "through": (", through {0}", "，通过 {0}"),
    "near": (", within {2:g} m of x={0:g}, y={1:g}", "，x={0:g}, y={1:g} 的 {2:g} 米内"),
}
"""The pieces of a question as it was understood."""
_TEXTS = _SENTENCES | _REASONS | _KINDS
_NAMED_GAPS = 3
_SHORTEST_GAP = 1.0  # seconds; shorter ones are listed in the reply's data, but not in its words
_UNITS = (("days", 86400), ("h", 3600), ("min", 60))


@dataclass
class Replies:
    chinese: bool
    now: float
    """The offset from which ages count."""
    has_clock: bool
    """Whether that is a node's present. A folder has only its last frame to count from."""
    several: bool = False
    """Whether the memory has several sources, so that a time is given with its own."""
    _gave_age: bool = False

    def __call__(self, sentence: str, *values: object) -> str:
        return _TEXTS[sentence][self.chinese].format(*values)

    def length(self, seconds: float) -> str:
        unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
        return self(unit, max(round(seconds / size), 1))

    def when(self, frame: Evidence, stamp_ns: int) -> str:
        """Give the age of a stamp near a frame's, its time if it is a wall clock's, and whose it is."""
        words = self._time(offset_at(frame, stamp_ns), stamp_ns)
        return self("by", words, frame.source) if self.several and frame.source else words

    def gaps(self, gaps: Sequence[Gap]) -> str:
        """Name the longest gaps, in order of time."""
        gaps = sorted((gap for gap in gaps if gap.missing >= _SHORTEST_GAP), key=lambda gap: -gap.missing)
        named = "; ".join(
            self("gap", gap.camera, self.length(gap.missing), self._time(gap.offset, gap.start_ns), gap.cause)
            for gap in sorted(gaps[:_NAMED_GAPS], key=lambda gap: gap.offset)
        )
        if len(gaps) > _NAMED_GAPS:
            named = self("more gaps", named, len(gaps) - _NAMED_GAPS)
        return self("gaps", named) if gaps else ""

    def _time(self, offset: float, stamp_ns: int) -> str:
        self._gave_age = True
        age = self.now - offset
        words = self("ago", self.length(age)) if age >= 2 else self("just now")
        if stamp_ns < WALL_CLOCK_NS:
            return words
        then = datetime.fromtimestamp(stamp_ns / SECOND)
        today = datetime.fromtimestamp(stamp_ns / SECOND + age)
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
        stale = self("no goal", seen.no_goal) if pose and seen.no_goal and not seen.gone else ""
        return self(sentence, self.when(seen.evidence, stamp_ns), where) + stale

    def ending(self, left_out: int = 0) -> str:
        """With no clock, say what "ago" has meant; and say if memories were left out."""
        partial = self("partial", left_out) if left_out else ""
        return (self("no present") if self._gave_age and not self.has_clock else "") + partial


def offset_at(frame: Evidence, stamp_ns: int) -> float:
    """Return the place on the timeline of a stamp from the same clock as a frame's."""
    return frame.offset + (stamp_ns - frame.stamp_ns) / SECOND
