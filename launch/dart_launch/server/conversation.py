"""What Chat Completions and Responses share: messages, and the parameters around them."""

from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from dart_launch.server.errors import ApiError
from dart_launch.server.images import ImageSource, image_reference
from dart_launch.server.media import Reference
from dart_launch.server.service import GroundingParameters, check_model

# The answer is a record, not sampled text, so these change nothing.
_HARMLESS = {
    *("temperature", "top_p", "top_k", "min_p", "seed", "stop", "frequency_penalty"),
    *("presence_penalty", "repetition_penalty", "max_tokens", "max_completion_tokens"),
    *(
        "max_output_tokens",
        "max_tool_calls",
        "parallel_tool_calls",
        "reasoning",
        "reasoning_effort",
    ),
    *(
        "verbosity",
        "instructions",
        "truncation",
        "include",
        "prediction",
        "user",
        "metadata",
        "store",
    ),
    *("safety_identifier", "service_tier", "prompt_cache_key", "prompt_cache_retention"),
    *("prompt_cache_options", "stream_options", "access_programs", "context_management"),
    *("storage_routing", "background_options"),
    # vLLM's. Frames are sampled and prompts written as the server's own options say.
    *("mm_processor_kwargs", "media_io_kwargs", "chat_template_kwargs", "add_generation_prompt"),
    *("min_tokens", "stop_token_ids", "ignore_eos", "length_penalty", "skip_special_tokens"),
    *("spaces_between_special_tokens", "include_stop_str_in_output", "include_reasoning"),
    *("thinking_token_budget", "priority", "request_id", "session_id", "cache_salt"),
}
# These are accepted only when they ask for nothing.
_ONLY_AS: dict[str, list[object]] = {
    "n": [1],
    "tool_choice": ["auto", "none"],
    "function_call": ["auto", "none"],
    "modalities": [["text"]],
    **{
        name: [False, [], {}]
        for name in ("tools", "functions", "logprobs", "top_logprobs", "logit_bias")
    },
    **{name: [False] for name in ("audio", "background", "conversation", "prompt", "moderation")},
    "web_search_options": [],
}
_IMAGE_PARTS = ("image_url", "input_image")


class FileInput(BaseModel):
    file_id: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    filename: str | None = None

    def reference(self, param: str) -> Reference:
        given = [self.file_id, self.file_data, self.file_url]
        if sum(value is not None for value in given) != 1:
            raise ApiError(400, "invalid_value", "a file part takes file_id or file_data", param)
        return Reference(self.file_id, self.file_data, self.file_url, self.filename)


class VideoUrl(BaseModel):
    url: str


class Part(FileInput):
    type: str = Field(
        examples=["text", "file", "video_url", "image_url", "input_text", "input_file"]
    )
    text: str | None = None
    file: FileInput | None = None
    video_url: VideoUrl | str | None = None
    image_url: ImageSource | str | None = None
    execution: str | None = None

    def image(self, param: str) -> Reference | None:
        if self.type not in _IMAGE_PARTS:
            return None
        return image_reference(self.image_url or ImageSource(file_id=self.file_id), param)

    def video(self, param: str) -> Reference | None:
        if self.type in {"text", "input_text", *_IMAGE_PARTS}:
            return None
        if self.type == "input_video_reference" and self.execution != "server":
            raise unreadable_on_client(self.type, param)
        if self.type in {"file", "input_file", "input_video_reference"}:
            return (self.file or self).reference(param)
        if self.type in {"video_url", "input_video"} and self.video_url is not None:
            return Reference(url=url_of(self.video_url))
        message = f'a part of type "{self.type[:40]}" is not text, file, video_url or image_url'
        raise ApiError(400, "unsupported_value", message, param)


class Message(BaseModel):
    role: Literal["user", "assistant", "system", "developer", "tool"]
    content: str | Annotated[list[Part], Field(max_length=64)] | None = None

    @property
    def parts(self) -> list[Part]:
        if isinstance(self.content, str):
            return [Part(type="text", text=self.content)]
        return self.content or []


Messages = Annotated[list[Message], Field(max_length=1024)]


class ConversationRequest(GroundingParameters):
    model_config = ConfigDict(extra="allow")
    messages_param: ClassVar[str]

    model: str = Field(examples=["dart-vtg"])

    def check(self) -> None:
        check_model(self.model)
        for name, value in (self.model_extra or {}).items():
            if value is None or name in _HARMLESS or value in _ONLY_AS.get(name, []):
                continue
            if name in _ONLY_AS:
                message = f"{name} cannot be honoured: the answer is one result, as JSON"
                raise ApiError(400, "unsupported_parameter", message, name)
            raise ApiError(
                400, "unknown_parameter", f"{name[:80]} is not a known parameter", name[:80]
            )

    def question(
        self, messages: list[Message], earlier: Reference | None = None
    ) -> tuple[Reference, str, Reference | None]:
        """The last user message's text and any image in it, about the latest video."""
        param, video = self.messages_param, earlier
        turns = [message.parts for message in messages if message.role == "user"]
        for parts in turns:
            videos = [found for part in parts if (found := part.video(param))]
            if len(videos) > 1:
                raise ApiError(400, "unsupported_value", "a message may hold only one video", param)
            video = videos[0] if videos else video
        if not video or not turns:
            message = "send a user message with a text part, and a file or video_url part"
            raise ApiError(400, "missing_video", message, param)
        images = [found for part in turns[-1] if (found := part.image(param))]
        if len(images) > 1:
            raise ApiError(400, "unsupported_value", "a message may hold only one image", param)
        text = " ".join(part.text for part in turns[-1] if part.text)
        return video, text, next(iter(images), None)


def unreadable_on_client(what: str, param: str) -> ApiError:
    message = f'{what} needs execution "server": upload the video, and give its file_id'
    return ApiError(400, "unsupported_value", message, param)


def url_of(value: VideoUrl | str) -> str:
    return value if isinstance(value, str) else value.url
