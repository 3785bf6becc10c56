import itertools

from shallowstream_ros.answerers.repetition import without_loops
from shallowstream_ros.steps import finish


def passed_on(pieces):
    def generate(send):
        for piece in pieces:
            yield None
            send(piece)
        return [-0.5]

    said = []
    return finish(without_loops(generate, said.append)), "".join(said)


def test_a_loop_is_cut_off_after_its_first_round():
    endless = itertools.chain(["There", " is"], itertools.cycle([" a", " white", " mouse", ","]))
    assert passed_on(endless) == (None, "There is a white mouse,")


def test_a_phrase_that_is_used_twice_is_kept():
    text = "the man in the blue shirt faces the man in the blue shirt by the door"
    assert passed_on(f" {word}" for word in text.split()) == ([-0.5], f" {text}")
