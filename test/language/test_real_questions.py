import json

from inputs.writers import SHARED, needs_shared

from shallowstream_ros.language.reader import read
from shallowstream_ros.questions.kinds import refused_by_wording


@needs_shared
def test_at_most_a_quarter_of_what_people_asked_about_rooms_is_refused_for_its_wording():
    lines = (SHARED / "eval" / "openeqa.jsonl").read_text(encoding="utf-8").splitlines()
    refused = [refused_by_wording(read(json.loads(line)["question"])) for line in lines]
    assert sum(refused) <= len(lines) / 4
