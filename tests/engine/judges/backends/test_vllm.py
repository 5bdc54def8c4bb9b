"""Real vLLM, in process and as a server, against transformers in float32."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from dart_vtg import AsyncGrounder, Settings
from dart_vtg.errors import EngineError, ModelError, RequestError, SettingsError
from dart_vtg.judges.backends.loading import BackendLoader
from dart_vtg.models.loading import Loader
from dart_vtg.runtime.batching import Compute
from tests.support.model_requests import FAST, SLOW, assert_same_answer, make_request
from tests.support.vllm_on_cpu import ENVIRONMENT, OPTIONS, cpu_plugin, free_port, vllm_serve

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
LLAVA_FLAGS = [
    "--enable-mm-embeds",
    '--limit-mm-per-prompt={"image": 0}',
    "--trust-request-chat-template",
    "--api-key=secret",
    "--served-model-name=llava",
]


@pytest.fixture(scope="module")
def llava_server(tiny_llava, tmp_path_factory):
    with vllm_serve(tiny_llava, *LLAVA_FLAGS, log=tmp_path_factory.mktemp("vllm") / "log") as url:
        yield {"base_url": url, "backend_api_key": "secret"}


@pytest.fixture(scope="module", params=["llava", "llava-server", "smolvlm", "smolvlm-server"])
async def backends(request, tiny_llava, tiny_clip, load_transformers, tmp_path_factory):
    model = tiny_llava if request.param.startswith("llava") else SMOLVLM
    with ExitStack() as stack:
        if request.param == "llava-server":
            options = request.getfixturevalue("llava_server")
        elif request.param == "smolvlm-server":
            log = tmp_path_factory.mktemp("vllm") / "log"
            flags = ['--limit-mm-per-prompt={"image": 3}', "--skip-mm-profiling"]
            one_tile = '{"do_image_splitting": false, "size": {"longest_edge": 512}}'
            flags.append(f"--mm-processor-kwargs={one_tile}")
            options = {"base_url": stack.enter_context(vllm_serve(model, *flags, log=log))}
        else:
            vllm_options = OPTIONS | {"skip_mm_profiling": True}
            options = {"backend": "vllm", "model": model, "vllm_options": vllm_options}
            options["frame_side"] = 256  # which vLLM cannot take, so it gets the full size
        settings = Settings(encoder=tiny_clip, device="cpu", dtype="float32", **options)
        with cpu_plugin():
            backend = BackendLoader(Loader(settings)).load(Compute())
        yield backend, load_transformers(model)
        await backend.aclose()


async def test_fast_and_slow_requests_in_flight_together_match_transformers(backends):
    vllm, reference = backends
    mix = [(SLOW, [0, 1]), (FAST, [0, 1]), (FAST, [1]), (SLOW, [2, 0, 1])]
    cases = [(path, *make_request(vllm.chat, path, seeds)) for path, seeds in mix]
    answers = await asyncio.gather(*(vllm.generate(request) for _, request, _ in cases))
    expected = await asyncio.gather(*(reference.generate(request) for _, request, _ in cases))
    for (path, _, scene), answer, truth in zip(cases, answers, expected, strict=True):
        assert_same_answer(answer, truth)
        evidence = path.read(truth, scene).inside
        assert path.read(answer, scene).inside == pytest.approx(evidence, abs=5e-3)


async def test_a_fast_request_overtakes_a_slow_one_and_cancelled_ones_free_the_engine(backends):
    vllm, _ = backends
    fast, _ = make_request(vllm.chat, FAST, [0])
    endless = replace(fast, grammar='root ::= "x" root', max_tokens=800, priority=1)
    slow = [asyncio.create_task(vllm.generate(endless)) for _ in range(OPTIONS["max_num_seqs"] - 1)]
    await vllm.generate(fast)
    assert not any(task.done() for task in slow)
    for task in slow:
        task.cancel()
    await asyncio.gather(*slow, return_exceptions=True)
    if engine := getattr(vllm, "_engine", None):
        assert engine.get_num_unfinished_requests() == 0


async def test_a_refused_request_leaves_the_engine_working(backends):
    vllm, _ = backends
    request, scene = make_request(vllm.chat, FAST, [0])
    with pytest.raises(RequestError):
        await vllm.generate(replace(request, parts=[*request.parts, "many words " * 2000]))
    assert FAST.read(await vllm.generate(request), scene)


async def test_a_failure_in_vllms_own_process_is_named_and_its_log_is_kept(tiny):
    starved = OPTIONS | {"kv_cache_memory_bytes": 2**19}
    settings = Settings(**tiny | {"backend": "vllm", "vllm_options": starved})
    with cpu_plugin(), pytest.raises(EngineError, match=r"ValueError.*KV cache") as raised:
        BackendLoader(Loader(settings)).load(Compute())
    log = Path(re.search(r"the log is (.*)\)", str(raised.value))[1])
    assert "Traceback" in log.read_text()
    shutil.rmtree(log.parent)


async def test_a_server_grounds_as_transformers_does(llava_server, tiny, clip):
    query = "{{ 7 * 7 }} <image> a cat"
    async with AsyncGrounder(**tiny | llava_server | {"backend": None, "model": None}) as remote:
        result = await remote.ground(clip, query, method="paper")
        assert (await remote.describe()).model == tiny["model"]
    async with AsyncGrounder(**tiny) as local:
        assert result == await local.ground(clip, query, method="paper")


def test_a_wrong_key_model_or_address_is_named(llava_server):
    with pytest.raises(SettingsError, match=r"401.*--backend-api-key"):
        BackendLoader(Loader(Settings(**llava_server | {"backend_api_key": "wrong"})))
    with pytest.raises(ModelError, match="serves llava, not other"):
        BackendLoader(Loader(Settings(**llava_server, model="other")))
    with pytest.raises(EngineError, match="cannot be reached"):
        BackendLoader(Loader(Settings(base_url=f"http://127.0.0.1:{free_port()}/v1")))


UNGUARDED_SCRIPT = """
import psutil
from dart_vtg import EngineError, Grounder

print("started")
with Grounder(**{options!r}) as grounder:
    print(grounder.ground({video!r}, "a cat").usage.completion_tokens > 0)
    for child in psutil.Process().children():
        if "EngineCore" in " ".join(child.cmdline()):
            child.kill()
    try:
        grounder.ground({video!r}, "a rocket")
    except EngineError as error:
        print(error.code)
"""


def test_a_script_with_no_main_guard_runs_once_and_hears_of_a_dead_engine(tiny, clip, tmp_path):
    options = tiny | {"backend": "vllm", "vllm_options": OPTIONS}
    script = tmp_path / "script.py"
    script.write_text(UNGUARDED_SCRIPT.format(options=options, video=str(clip)))
    done = subprocess.run(
        [sys.executable, script], env=os.environ | ENVIRONMENT, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split()) == (0, ["started", "True", "engine_failed"]), (
        done.stderr
    )
