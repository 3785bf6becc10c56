import pytest
from language.plans import in_brief, plan_of

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.language.plan import Relation, Role
from shallowstream_ros.language.reader import read
from shallowstream_ros.questions.kinds import leftover

READINGS = """
Drive back to the bench you passed earlier => where; a bench; latest
Take me to the backpack => where; a backpack
Where did I put the shovel? => where; a shovel
Where was the last place you saw my badge? => where; a badge; latest
Any idea where the scissors ended up? => where; scissors
Where were the sandbags stacked? => where; sandbags
I can't seem to find my passport => where; a passport
forklift location? => where; forklift
Locate pallet 42 => where; pallet; quoted 42
Go to the kitchen and find a mug => where; a mug; place kitchen
I lost my hat yesterday, where is it? => where; a hat; present
Where is the exit nearest the kitchen? => where; an exit @nearest the kitchen; present
Where can I get some coffee? => where; a coffee machine | a cup of coffee
the closest place to sit => where; a chair | a sofa | a bench; nearest
Did you see a cat and a dog? => seen; a cat & a dog
Did you see a black and white cat or a dog? => seen; a black and white cat | a dog
Would you mind checking whether you saw a pallet jack? => seen; a pallet jack
Don't suppose you've seen my lanyard? => seen; a lanyard
Good morning! Have you seen a ladder, and if so where? => seen; a ladder
The alarm went off. Did you see an intruder? => seen; an intruder
Has anyone been in the server room today? => seen; a person; time today; unknown_place the server room
Is there a laptop in the boiler room? => seen; a laptop; present; unknown_place the boiler room
Check the kitchen for people => seen; people; place kitchen
Where is the door that the cleaner opened? => where; a door that the cleaner opened; present
Where were you on the bridge? => where; a bridge
Did any carts come along the aisle? => seen; carts @along the aisle
Do we have a pool table in there? => seen; a pool table; present
Where's the sink? give me coordinates => where; a sink; present
Did you notice a QR code on any of the walls? => seen; a QR code @on any of the walls
Someone's lost an umbrella. Seen one? => seen; an umbrella
I think I left my laptop on the big table, can you check if it was there? => seen; a laptop @on the big table
Did you see a knitted top? => seen; a knitted top
Where did you see the spinning top? => where; a spinning top
Did you run into any people? => seen; people
How long ago were you on the highway? => when; a highway
what was in front of you about 15 s ago => summary; time about 15 s ago
What were you looking at at 22:13:40? => summary; time at 22:13:40
How much time did you spend on the highway? => duration; a highway
How many seconds was the laptop visible? => duration; a laptop
How long did you look at the volcano? => duration; a volcano
What was the very first thing you saw? => summary; earliest
Can you see the ladder from where you are now? => seen; a ladder; now
Where is the soup can? => where; a soup can; present
banana still there? => still; banana; present
Is the green chair still out in the hallway? => still; a green chair; present; unknown_place the hallway
Did you catch a glimpse of a fox? => seen; a fox
What is on the workbench? => inventory; a workbench; present
What is on the ledge above the sink? => inventory; a ledge @above the sink; present
Did you see a kitchen knife? => seen; a kitchen knife
Any cars or trucks on the road? => seen; cars @on the road | trucks @on the road
Did you see a person outside the kitchen? => seen; a person @outside the kitchen
Did you see a van with the rear camera? => seen; a van; camera /rear/image_raw
Did you see a sign saying "Wet floor"? => seen; a sign; quoted Wet floor
Are there any obstacles ahead? => seen; obstacles; now
Is there no dog? => seen; dog; present; negated
Did you see a cat after the dog? => order; a cat | a dog; after
Which came first, the cyclist or the bus? => order; a cyclist | a bus; earliest
What did you see after the bridge? => beside; a bridge; after
When was the last time anyone was in the kitchen? => when; a person; latest; place kitchen
Have you been to ward 5 today? => when; time today; place ward 5
How long did the visitor wait? => duration; a visitor
How long is the table? => look; a table; present
How many times did you see the fox last night? => times; a fox; time last night
How many bottles are on the shelf? => count; bottles; present; place shelf
How many bottles are there? => count; bottles; present
What does the gauge read? => read; a gauge; present
Is the laptop open? => look; a laptop; present; y/n
Is the laptop open or shut? => look; a laptop; present
Did I leave the stove on? => look; a stove; present; y/n
Is anything blocking the fire exit? => look; a fire exit; present; y/n
Did you see if the door was unlocked? => look; a door; y/n
Describe the room in detail => look
Has the person left? => still; a person; present; negated
Is the green mug still in the workshop? => still; a green mug; present; place workshop
What did the arm just do? => action; an arm; latest
List everything on the desk => inventory; a desk
Write a short patrol report => summary
Any problems overnight? => summary; time overnight
Where have you been? => summary
Are you in the kitchen? => whereabouts; present
How far is the backpack from you? => distance; a backpack; present
How far have you driven? => travelled
When did you last stop? => stopped; latest
Which way did you turn after the bicycles? => turned; bicycles; after
Tell me when the dog leaves => watch
Tell me when the van arrived => when; a van; earliest
ddi you sea a ladder => seen; a ladder
hwere is the the ladder 🙂 => where; a ladder; present
How manny chairs are there => count; chairs; present
Did you see a farm hen => seen; a farm hen
\ufeffDid you see a lad\u200bder? => seen; a ladder
货架上有几个箱子 => count; 箱子; unknown_place 货架上
昨晚有人来过吗 => seen; 人; time 昨晚
猫还在沙发上吗 => still; 猫 @沙发上; present
哪里可以充电 => where; a power socket | a charger
"""

REFUSALS = """
Was anybody not wearing a hard hat? => not wearing
anyone without a helmet? => without
Was there anyone in the lobby on the way back? => on the way back
Which rooms had no people in them? => no
That is not my mug => not
Remember that the green mug is the cook's => Remember
Did you see a person not in the kitchen? => not
Did you see an unmasked person? => unmasked
Did you see a helmetless worker? => helmetless
Did you see anyone else? => else
Did you see Dr Patel? => Dr Patel
Did you see a man leaving? => leaving
Did you see a dog in the kitchen or a cat? => kitchen
Did you see a dog yesterday and a cat? => yesterday
Did you see a door and a sign saying EXIT? => EXIT
Did you see a man and a dog together? => together
Did you see a van on the way back? => way back
Did you see a van on the 3rd? => 3rd
Did you see a van at lunchtime? => lunchtime
Did you see a van today or yesterday? => or
Did you see a van on the left camera? => left camera
Did you see a van near x=nan, y=0? => x
Did you see a van within 5 metres of the gate? => 5 metres
Did you pick up the box? => pick up
Did you bump into the wall? => bump
Has anyone left? => left
I was away yesterday. Did anyone come? => yesterday
Have you seen my mug? It's red. => red
Is the mug on the table or on the shelf? => or
Is the mug mine? => mine
Was the back door ever open? => ever
Was the car still there at 3 pm? => 3 pm
When was the bin emptied? => emptied
How long was the light on? => on
How far is the sofa from the table? => from the table
Where is the thickest book? => thickest
Go to the first door => first
Don't go to the kitchen => Do
"""


def rows(table):
    return [line.split(" => ") for line in table.strip().splitlines()]


@pytest.mark.parametrize(("question", "brief"), rows(READINGS))
def test_a_wording_is_read_whole(question, brief):
    plan = plan_of(question)
    assert (in_brief(plan), leftover(plan)) == (brief, ())


@pytest.mark.parametrize(("question", "words"), rows(REFUSALS))
def test_words_that_would_be_lost_are_left_over(question, words):
    assert words in " ".join(leftover(plan_of(question)))


@pytest.mark.parametrize(
    ("question", "brief"),
    [
        ("And what colour was it?", "look; a kettle"),
        ("How long was it in view?", "duration; a kettle"),
        ("Did you see it before the dog?", "order; a kettle | a dog; before"),
        ("Did you see the dog before it?", "order; a dog | a kettle; before"),
        ("I lost my hat, did you see it?", "seen; a hat"),
        ("Is it raining?", "look; present; y/n"),
    ],
)
def test_in_a_follow_up_it_is_the_thing(question, brief):
    assert in_brief(plan_of(question, about="the kettle")) == brief


def test_the_answerer_is_asked_without_the_scopes_and_with_the_things_name():
    plan = plan_of("What colour was it in the kitchen yesterday?", about="a kettle")
    assert plan.question == "What colour was the kettle?"


def test_a_point_may_have_a_unicode_minus_and_a_radius():
    assert read("Did you see a mop near x=\u22123, y=0?").near == (-3, 0, 2)
    assert read("Did you see a mop within 4.5 m of (1, -2)?").near == (1, -2, 4.5)


def test_a_radius_of_200_digits_is_refused_by_name():
    digits = "9" * 200
    assert digits in " ".join(leftover(read(f"Did you see a mop within {digits} m of x=1, y=2?")))


@pytest.mark.parametrize("written", ['dock "B"', "Dock \u201cb\u201d", "dock B"])
def test_a_places_name_may_hold_quotation_marks(written):
    plan = read(f"Did you see a mop in {written}?", ['dock "B"'])
    assert (plan.places, leftover(plan)) == (('dock "B"',), ())


def test_a_long_row_of_lengths_is_refused_by_name():
    assert "twenty days" in " ".join(read("Did you see a mug " + "twenty days " * 24).having(Role.UNREAD))


def test_the_limit_is_checked_after_normalising():
    with pytest.raises(InvalidError, match="8000 characters once normalised"):
        read("\u337f" * 2000)


@pytest.mark.parametrize(
    ("words", "relation", "landmarks"),
    [
        ("next to the can of soup", Relation.NEAR, ("a can of soup",)),
        ("that is to the left of the door", Relation.LEFT, ("a door",)),
        ("between the plate and the bowl", Relation.BETWEEN, ("a plate", "a bowl")),
        ("on the desk under the window", Relation.OTHER, ("a desk", "a window")),
    ],
)
def test_a_relation_is_read_with_its_landmarks(words, relation, landmarks):
    (mug,) = read(f"Where is the mug {words}?").things
    assert (mug.relation, mug.landmarks) == (relation, landmarks)
