from unittest import mock

import sentencepiece

from dart_vtg.judges.backends.chat import Chat
from tests.support.llava_replica import config_and_processor, sentencepiece_file
from tests.support.model_requests import noise_frame


def test_llavas_prompt_has_one_bos_and_mistrals_own_tokens_around_each_frame():
    chat = Chat(*config_and_processor(), pooling=2)
    own = sentencepiece.SentencePieceProcessor(str(sentencepiece_file()))
    before, after = own.encode("[INST] At 12.3 s:"), own.encode("\nWhen? [/INST]")[1:]
    parts = ["At 12.3 s:", noise_frame(chat, 0), "\nWhen?"]
    assert chat.expanded_token_ids(parts) == [1, *before, *[32000] * 145, *after]


def test_an_answers_tokens_spell_its_text_with_their_spaces():
    chat, text = Chat(*config_and_processor(), pooling=2), "From 1.0 s , to\n12.3 s ."
    ids = sentencepiece.SentencePieceProcessor(str(sentencepiece_file())).encode(text, add_eos=True)
    assert chat.answer([(i, {i: 0}) for i in ids], 0).text == f" {text}"


def test_a_prompt_that_is_measured_and_then_sent_is_tokenised_once():
    chat = Chat(*config_and_processor(), pooling=2)
    parts = [noise_frame(chat, 0), "When?"]
    with mock.patch.object(chat, "tokenizer", wraps=chat.tokenizer, bos_token="<s>") as tokenizer:
        assert len(chat.expanded_token_ids(parts)) == len(chat.token_ids(parts)) + 144
    assert tokenizer.encode.call_count == 1
