def test_every_kind_of_work_is_timed_at_both_sizes(run, tiny_model, tiny_glance):
    models = ("--model", tiny_model, "--glance-model", tiny_glance)
    result = run("bench", "growth", *models, "--sizes", 40, 80, "--frames", 3, "--json")
    assert result["sizes"] == [40, 80]
    assert {"a summary", "report", "a frame at the budget"} <= result["ratios"].keys()
    for name, (small, large) in result["milliseconds"].items():
        assert result["ratios"][name] == large / small
