"""An image as the query, through each endpoint."""

import base64
import json

import pytest

from dart_vtg.sample_clip import photograph


@pytest.fixture(scope="module")
def picture(media_root):
    photograph("chelsea").save(path := media_root / "cat.png")
    return path


@pytest.fixture(scope="module")
def data_url(picture):
    return f"data:image/png;base64,{base64.b64encode(picture.read_bytes()).decode()}"


def test_every_way_to_send_an_image_gives_one_answer(
    server, client, file_id, picture, data_url, web
):
    address, image_id = f"http://127.0.0.1:{web.server_port}/cat.png", server.upload(picture)
    images = [data_url, "cat.png", {"url": address}, {"file_id": image_id}]
    bodies = [{"file_id": file_id, "image": image, "illustrate": True} for image in images]
    results = [server.http.post("/v1/groundings", json=body).json()["data"][0] for body in bodies]

    def user(*parts):
        return [{"role": "user", "content": parts}]

    video, image = {"type": "file", "file": {"file_id": file_id}}, {"url": data_url}
    messages = user(video, {"type": "image_url", "image_url": image | {"detail": "low"}})
    chat = client.chat.completions.create(model="dart-vtg", messages=messages)
    results.append(json.loads(chat.choices[0].message.content))
    for source in ({"image_url": data_url}, {"file_id": image_id}):
        parts = {"type": "input_file", "file_id": file_id}, {"type": "input_image", **source}
        response = client.responses.create(model="dart-vtg", input=user(*parts))
        results.append(json.loads(response.output_text))

    names = ["image", "cat.png", address, "cat.png", "image", "image", "cat.png"]
    assert [(one["query"], one["image"]) for one in results] == [(name, name) for name in names]
    assert results[0]["moments"]
    assert all(one["moments"] == results[0]["moments"] for one in results)


def test_an_image_goes_with_each_query_but_not_with_a_later_message(
    server, client, file_id, picture
):
    results = server.ground("a cat", "a dog", file_id=file_id, image=picture.name).json()["data"]
    assert [(one["query"], one["image"]) for one in results] == [
        ("a cat", "cat.png"),
        ("a dog", "cat.png"),
    ]
    first = [{"type": "file", "file_id": file_id}, {"type": "image_url", "image_url": "cat.png"}]
    messages = [{"role": "user", "content": content} for content in (first, "a rocket")]
    reply = client.chat.completions.create(model="dart-vtg", messages=messages)
    assert json.loads(reply.choices[0].message.content)["image"] is None


def test_an_image_is_guarded_as_a_video_is(server, file_id, media_root, web):
    for image, status, code in [
        ("link.mp4", 403, "image_not_allowed"),  # it leads out of the root
        (f"http://localhost:{web.server_port}/cat.png", 403, "image_not_allowed"),
        (f"http://127.0.0.1:{web.server_port}/to/localhost", 403, "image_not_allowed"),
        ("gone.png", 404, "image_not_found"),
        ("notes.mp4", 400, "invalid_query"),
        ("data:image/png;base64,!", 400, "invalid_value"),
        ({}, 400, "invalid_value"),
    ]:
        reply = server.ground(file_id=file_id, image=image)
        assert (reply.status_code, reply.json()["error"]["code"]) == (status, code)
        assert "video" not in reply.text
        assert str(media_root) not in reply.text
    assert web.paths == ["/to/localhost"]
