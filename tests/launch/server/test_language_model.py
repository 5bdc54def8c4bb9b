from tests.support.serving import serving


def test_a_running_server_loads_a_weak_model_when_a_request_first_needs_it(unasked, clip, tmp_path):
    with serving(tmp_path, **unasked) as server:
        file_id = server.upload(clip)

        def prompt_tokens(**body):
            [result] = server.ground(file_id=file_id, **body).json()["data"]
            assert result["keyframes"]
            return result["usage"]["prompt_tokens"]

        assert prompt_tokens() == 0
        assert "consulting" not in (tmp_path / "server.log").read_text()
        assert prompt_tokens(method="paper") > 0
        assert prompt_tokens() == 0
    assert (tmp_path / "server.log").read_text().count(f"consulting {unasked['model']}") == 1
