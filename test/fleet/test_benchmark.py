def test_the_benchmark_searches_fleets_of_the_sizes_asked_for(run, tiny_model, tiny_glance):
    models = ("--model", tiny_model, "--glance-model", tiny_glance, "--device", "cpu")
    result = run("bench", "fleet", "--only", "memories", "--memories", 5, "--memories", 2, *models, "--json")
    assert [(size["memories"], size["keyframes"]) for size in result["memories"]] == [(2, 64), (5, 160)]


def test_the_benchmark_asks_one_robot_of_a_fleet(run, tiny_model, tiny_glance):
    models = ("--model", tiny_model, "--glance-model", tiny_glance, "--device", "cpu")
    result = run("bench", "fleet", "--only", "scoped", "--memories", 3, "--keyframes", 20, *models, "--json")[
        "scoped"
    ]
    assert result["memories"] == 3 and result["ratio"] == result["question_ms"] / result["alone_ms"]
