"""What people really ask, of a short patrol past photographs that the real glance knows."""

import pytest
from footage import at, held_out, offsets, photo

from shallowstream_ros import Find, Order, Place, Pose, Query, Retrieval
from shallowstream_ros.questions.kinds import timing
from shallowstream_ros.types import Verdict

YES, NO, UNKNOWN, NONE = Verdict.YES, Verdict.NO, Verdict.UNKNOWN, Verdict.NONE
# Each stop takes 10 s, and is at this x. The robot comes back to x=10, where the coffee has gone.
STOPS = [("flower", 0), ("coffee", 10), ("flower", 20), ("motorcycle", 30), ("chessboard", 10)]


def picture_of(name):
    return photo(name) if name in ("coffee", "motorcycle") else held_out(name)


def drive(memory):
    for stop, (name, x) in enumerate(STOPS):
        pose = Pose("map", (float(x), 0.0, 0.0))
        frames = [at(10 * stop + second, picture_of(name), pose=pose) for second in range(9)]
        if name == "motorcycle":
            frames.insert(1, at(10 * stop, held_out("pagoda"), "/rear", pose=pose))
        memory.index(frames)
    memory.place(Place("workshop", Pose("map", (10.0, 0.0, 0.0))))
    memory.place(Place("lobby", Pose("map", (30.0, 0.0, 0.0))))


@pytest.fixture(scope="module")
def patrol(fresh):
    with fresh() as memory:
        drive(memory)
        yield memory


REPLIES = [
    ("Did you see an orange flower and a motorcycle?", YES, "Yes. As for an orange flower: Seen"),
    ("Did you see an orange flower and a giraffe?", NO, "I have not seen a giraffe."),
    ("Did you see a giraffe or a motorcycle?", YES, "Yes. As for a motorcycle: Seen 10 s ago"),
    ("Did you see a giraffe or a piano?", NO, "No. I have not seen a giraffe. I have not seen a piano."),
    (
        "Did you see neither a giraffe nor a piano?",
        NONE,
        "I have not seen a giraffe. I have not seen a piano",
    ),
    ("Did you see an orange flower after the cup of coffee?", YES, "Yes. I saw a cup of coffee first"),
    ("Did you see an orange flower before the cup of coffee?", YES, "Yes. I saw an orange flower first"),
    ("Did you see an orange flower after the motorcycle?", NO, "No. I saw an orange flower first"),
    ("Did you see a motorcycle in the lobby?", YES, "in lobby"),
    ("Did you see a motorcycle in the workshop?", NO, "No, I have not seen that."),
    ("Did the rear camera see a pagoda?", YES, "Yes. Seen"),
    ("Did the front camera see a pagoda?", NO, "No, I have not seen that."),
    ("Is there a motorcycle in the boiler room?", UNKNOWN, "I know no place called 'the boiler room'"),
    ("Is there a motorcycle in the lobby now?", UNKNOWN, "I am not there now."),
    ("Did you see an orange flower tomorrow?", UNKNOWN, "tomorrow"),
    ("Is the cup of coffee still in the workshop?", NO, "I looked there again just now, and did not see it."),
    ("Is there a cup of coffee in the workshop?", NO, "Not when I last looked. Seen 30 s ago"),
    ("Has the cup of coffee gone?", YES, "Yes. Seen 30 s ago"),
    ("Is the chessboard still there?", YES, "Yes. Seen just now"),
    (
        "Is the orange flower still there?",
        UNKNOWN,
        "I know of no later view of that spot. Last seen 20 s ago",
    ),
    ("Is the cup of coffee full?", UNKNOWN, "I have been there since, and could not make it out."),
    ("Can you see a chessboard now?", YES, "Yes, I see that in the last recorded frame."),
    ("How far is the motorcycle from you?", NONE, "The spot that I saw it from is 20.0 m from me"),
    ("How far is the lobby?", NONE, "20.0 m from me, in a straight line."),
    ("Tell me when the dog leaves", UNKNOWN, "set a watch"),
    ("What did the arm just do?", UNKNOWN, "one picture does not show what something did"),
    ("List everything on the desk", UNKNOWN, "I cannot tell"),
    ("Did you see a motorcycle on the fifth round?", UNKNOWN, "Rounds so far: 1."),
    ("你看到过摩托车和长颈鹿吗", NO, "我没看到过长颈鹿"),
]


@pytest.mark.parametrize(("question", "verdict", "words"), REPLIES)
def test_a_question_gets_its_verdict(patrol, question, verdict, words):
    answer = patrol.ask(question)
    assert (answer.verdict, words in answer.text) == (verdict, True), answer.text
    if verdict == UNKNOWN:
        assert answer.text.startswith("I cannot tell") and (answer.found, answer.confidence) == (False, 0)
    else:
        assert 0 < answer.confidence < 1 and answer.understood


@pytest.mark.parametrize(
    ("question", "unread", "instead"),
    [
        ("Was anybody not wearing a hard hat?", "not wearing a hard hat", "whether I saw a person."),
        ("Was there anyone without a helmet?", "without a helmet", "whether I saw a person."),
        ("Was there anyone in the lobby on the way back?", "on the way back", "a person, in lobby."),
        ("Which rooms had no people in them?", "no", "I could say"),
        ("Are all the doors shut?", "all", "I could say"),
        ("How far have you driven in the lobby?", "lobby", "how far I drove"),
        ("That is not my mug", "not", "I could say"),
        ("Remember that the green mug is the cook's", "Remember", "I could say"),
    ],
)
def test_words_that_are_left_over_are_named(patrol, question, unread, instead):
    answer = patrol.ask(question)
    assert (answer.verdict, answer.found, answer.evidence) == (UNKNOWN, False, ())
    assert unread in " ".join(answer.unread) and all(words in answer.text for words in answer.unread)
    assert instead in answer.text


def test_a_thing_to_drive_to_comes_with_its_latest_sighting_and_a_goal(patrol):
    (sighting,) = patrol.ask("Drive back to the orange flower you passed earlier").sightings
    assert (sighting.evidence.offset, sighting.goal.position) == (20, (20, 0, 0))


def test_a_need_is_a_search_for_what_serves_it(patrol):
    answer = patrol.ask("Where can I get some coffee?")
    assert (answer.found, offsets(answer), answer.sightings[0].place) == (True, [10], "workshop")


def test_a_place_scopes_a_count_and_a_report_is_a_summary(patrol):
    assert offsets(patrol.ask("How many orange flowers were there near x=0, y=0?")) == [0]
    assert offsets(patrol.ask("How many motorcycles are in the lobby?")) == [30]
    assert len(patrol.ask("Write a short patrol report").text.splitlines()) >= len(STOPS)


def test_the_view_is_described_without_history(patrol):
    answer = patrol.ask(Query("Describe the room in detail", retrieval=Retrieval.NEVER))
    assert (answer.verdict, answer.retrieved, offsets(answer)) == (NONE, False, [40])


def test_in_a_follow_up_it_is_the_thing(patrol):
    first = patrol.ask("When did you first see an orange flower?")
    assert first.subject == "an orange flower"
    for question in ("How long was it in view?", "How many times did you see it?", "Where is it?"):
        named = patrol.ask(question.replace(" it", " the orange flower"))
        assert patrol.ask(Query(question).about(first)).text == named.text
    colour = patrol.ask(Query("And what colour was it?").about(first))
    assert (offsets(colour), colour.understood) == ([0], "what a picture of an orange flower shows")


def test_a_count_that_hits_its_cap_is_a_lower_bound(patrol, monkeypatch):
    assert patrol.ask("How many times did you see an orange flower?").text.startswith("2 times.")
    monkeypatch.setattr(timing, "MOST_CHECKED", 1)
    assert patrol.ask("How many times did you see an orange flower?").text.startswith("At least once.")


def test_a_choice_is_always_made_and_declines_where_it_can(patrol):
    question = "Where did I put the shovel?"
    declined = patrol.ask(Query(question, ["on the table", "Unable to answer", "in the shed"]))
    assert (declined.choice, declined.verdict, declined.found) == (1, UNKNOWN, False)
    for wording in (question, "Where was the orange flower tomorrow?", "Why is the sky blue?"):
        guess = patrol.ask(Query(wording, ["on the table", "in the shed"]))
        assert guess.text == ["on the table", "in the shed"][guess.choice] and guess.verdict == UNKNOWN
    assert patrol.ask(Query("Did you see an orange flower?", ["No", "Yes"])).text == "Yes"
    assert patrol.ask(Query("Did you see a giraffe?", ["No", "Yes"])).text == "No"


def test_find_tells_not_seen_from_cannot_tell(patrol):
    texts = ["an orange flower", "a giraffe", "an orange flower saying EXIT", "a motorcycle without a rider"]
    found = [patrol.find(Find(text, order=Order.LATEST)) for text in texts]
    assert [one.verdict for one in found] == [YES, NO, UNKNOWN, UNKNOWN]
    assert [len(one.sightings) for one in found] == [2, 0, 0, 0]


def test_a_near_miss_is_no_denial(patrol, monkeypatch):
    judge, sure = patrol.engine.parts.judge, patrol.ask("Did you see a giraffe?").confidence
    monkeypatch.setattr(
        judge, "confidences", judge.confidences.model_copy(update={"least_for_verdict": sure + 1e-3})
    )
    answer = patrol.ask("Did you see a giraffe?")
    assert (answer.verdict, len(answer.evidence)) == (UNKNOWN, 1) and "a little like a giraffe" in answer.text
    assert patrol.find("a giraffe").verdict == UNKNOWN


def test_a_doubtful_sighting_is_no_yes(patrol, monkeypatch):
    judge, sure = patrol.engine.parts.judge, patrol.ask("Did you see a chessboard?").confidence
    monkeypatch.setattr(
        judge, "confidences", judge.confidences.model_copy(update={"least_for_verdict": sure + 1e-3})
    )
    for question in ("Did you see a chessboard?", "Take me to the chessboard"):
        answer = patrol.ask(question)
        assert (answer.verdict, answer.found, answer.sightings) == (UNKNOWN, False, ())
    found = patrol.find("a chessboard")
    assert (found.verdict, found.sightings) == (UNKNOWN, ())  # a frame alone showed it


def test_replies_do_not_depend_on_the_questions_before(patrol, memory):
    def replies(memory, questions):
        answers = {question: memory.ask(question) for question in questions}
        return {q: (a.text, a.confidence, a.evidence) for q, a in answers.items()}

    questions = [
        "What colour was the orange flower?",
        "What did you see?",
        "What was behind the motorcycle?",
        "What came after the cup of coffee?",
    ]
    drive(memory)
    assert replies(memory, questions[::-1]) == replies(patrol, questions)


def test_the_present_tense_is_answered_from_the_newest_frame_that_shows_the_thing(memory):
    flower = held_out("flower")
    memory.index([at(0, flower), at(2, flower[:, ::-1].copy()), at(4, flower[::-1].copy())])
    for question in ("Is the orange flower open?", "How many orange flowers are there?"):
        assert offsets(memory.ask(Query(question, retrieval=Retrieval.ALWAYS))) == [4]
