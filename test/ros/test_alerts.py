"""What subscribers of ~/alerts hear, early and late."""

import time

from ros.robot import LATCHED, Robot, until

from shallowstream_ros import msg
from shallowstream_ros.ros.node.alerts import Alerts
from shallowstream_ros.types import Alert


def states(messages):
    return [(message.name, message.active) for message in messages]


def test_a_late_subscriber_gets_each_watchs_state_and_no_history(robot):
    alerts, topic = robot.do(Alerts, robot.node), f"/{robot.node.get_name()}/alerts"
    robot.do(
        alerts.follow,
        [Alert("door", "an open door", active=True), Alert("cat", "a cat"), Alert("quiet", "x")],
    )
    for number in range(301):
        robot.do(alerts.publish, Alert("cat", "a cat", active=number % 2 == 1))

    with Robot() as late:
        heard = late.listen(msg.Alert, topic, LATCHED)
        until(lambda: len(heard) >= 2)
        time.sleep(0.3)
        assert sorted(states(heard)) == [("cat", False), ("door", True)]

        robot.do(alerts.follow, [Alert("cat", "a cat", active=True)])  # a list that is out of date
        robot.do(alerts.publish, Alert("door", "an open door"))
        until(lambda: len(heard) == 3)
        assert states(heard)[2] == ("door", False)
        robot.do(alerts.publish, Alert("cat", "a cat", unknown=True))
        until(lambda: heard[-1].unknown)
        until(lambda: robot.do(alerts.tidy) or late.node.count_publishers(topic) == 2)
