"""A language model's files and sound files, as they are really saved and as they get damaged."""

import contextlib
import http.server
import io
import json
import os
import shutil
import sys
import threading

import numpy as np
import pytest
import soundfile
from decoding import TEMPLATE, chat_model
from mutations import changed_bytes, changed_json

import ingot
from ingot.generate.folder import find_model
from ingot.generate.settings import Defaults
from ingot.generate.sound import samples_of
from ingot.generate.speech import OF_THE_PREPROCESSOR, Spectrogram, SpeechTokens
from ingot.generate.text import Text

CHAT = [{"role": "user", "content": "né"}]
CONFIGS = {
    "config.json": {"text_config": {"max_position_embeddings": 600}, "decoder_start_token_id": 1},
    "genai_config.json": {"model": {"eos_token_id": [7, 8]}, "search": {"top_p": 0.9, "do_sample": True}},
    "generation_config.json": {
        "temperature": 0.8,
        "top_k": 5,
        "max_new_tokens": 6,
        "stop_strings": ["é!"],
        "suppress_tokens": [3],
        "lang_to_id": {"<|en|>": 4},
        "task_to_id": {"transcribe": 5},
    },
    "special_tokens_map.json": {"bos_token": {"content": "^"}, "eos_token": {"content": "$"}},
    "tokenizer_config.json": {"chat_template": [{"name": "default", "template": TEMPLATE}], "eos_token": "$"},
    "preprocessor_config.json": {
        "sampling_rate": 8000,
        "n_fft": 200,
        "hop_length": 80,
        "chunk_length": 1,
        "feature_size": 8,
    },
}
OF_A_CHAT = [*CONFIGS.keys() - {"preprocessor_config.json"}, "tokenizer.json", "chat_template.jinja"]
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 11422654\n"


@pytest.fixture
def folder(tmp_path, cache):
    folder = chat_model(tmp_path / "mein Modell [größer]")
    for name, config in CONFIGS.items():
        (folder / name).write_text(json.dumps(config, indent=2, ensure_ascii=False), "utf-8")
    (folder / "chat_template.jinja").write_text("{{ bos_token }}«\n" + TEMPLATE + "\n", "utf-8")
    return folder


def answer(folder):
    model = ingot.Generator(folder, device="cpu")
    return model.encode(CHAT), model.generate(CHAT, seed=1), model.context_length


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_that_windows_has_saved(folder, encoding):
    expected = answer(folder)
    for path in map(folder.joinpath, OF_A_CHAT):
        path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    assert answer(folder) == expected


def test_a_name_on_the_hub_that_was_downloaded_before(folder, tmp_path, cli):
    words = "--prompt", "a", "--max-tokens", "4", "--temperature", "0", "--device", "cpu"
    expected = cli.finish("generate", folder, *words).stdout
    repository, commit = tmp_path / "hub" / "models--someone--chat", "a1" * 20
    for part in "refs", "snapshots":
        (repository / part).mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    folder.rename(repository / "snapshots" / commit)
    offline = os.environ | {"HF_HUB_CACHE": str(repository.parent), "HF_HUB_OFFLINE": "1"}
    done = cli.finish("generate", "someone/chat", *words, env=offline)
    assert (done.returncode, done.stdout) == (0, expected), done.stderr


def test_a_name_that_the_hub_refuses(tmp_path, cli):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever).start()
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        done = cli.finish("generate", "someone/chat", env=os.environ | local | {"HF_HUB_OFFLINE": "0"})
        hub.shutdown()
    assert done.returncode == 1 and "403 Forbidden. Check the name" in done.stderr


def test_a_snapshot_of_the_hub(folder, tmp_path):
    expected, snapshot = answer(folder), tmp_path / "hub" / "snapshots" / "a1b2"
    snapshot.mkdir(parents=True)
    (tmp_path / "hub" / "blobs").mkdir()
    for number, path in enumerate(sorted(folder.iterdir())):
        path.rename(tmp_path / "hub" / "blobs" / str(number))
        (snapshot / path.name).symlink_to(f"../../blobs/{number}")
    assert answer(snapshot) == answer(tmp_path / "hub") == expected
    shutil.copytree(snapshot, tmp_path / "copy", symlinks=True)
    with pytest.raises(ingot.Error, match=r"json is a link to \.\./\.\./blobs/., which is not there"):
        answer(tmp_path / "copy")


def test_the_files_that_macos_adds(folder):
    expected = answer(folder)
    (folder / "model.onnx").rename(folder / "phi-int4.onnx")
    (folder / "._phi-int4.onnx").write_bytes(b"\0\5\x16\7")
    assert answer(folder) == expected


@pytest.mark.parametrize("name", sorted(OF_A_CHAT))
def test_a_file_that_has_not_arrived_is_named(folder, name):
    for content, cause in (LFS_POINTER, "a Git LFS pointer"), (b"", "empty"), (b'{"\xe9": 1}', "not Unicode"):
        (folder / name).write_bytes(content)
        with pytest.raises(ingot.Error, match=f"{name} is {cause}"):
            answer(folder)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("generation_config.json", '{"top_k": 5,\n}', "is not JSON.* line [12]"),
        ("generation_config.json", '{"do_sample": "false"}', "'do_sample' in .* must be true or false"),
        ("generation_config.json", '{"temperature": "0,7"}', "'temperature' in .* must be a number"),
        ("genai_config.json", '{"model": {"eos_token_id": "</s>"}}', "'eos_token_id' in 'model' in .*genai"),
        ("config.json", "[" * 100_000, "is not JSON"),
        ("chat_template.jinja", "{{ 1 // 0 }}", "template fails.*by zero"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_setting_is_named(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(ingot.Error, match=message):
        answer(folder)


def test_a_chat_from_a_file(cli, folder, monkeypatch):
    monkeypatch.setenv("INGOT_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))

    def chat(content):
        process = cli.start("generate", folder, "--device=cpu", "--seed=1", stdin=-1, text=False)
        return process.communicate(content)

    assert chat("né\r\n\r\n".encode("utf-8-sig"))[0].decode() == answer(folder)[1] + "\n"
    for encoding in "utf-16", "cp1252":
        assert b"not text in utf-8" in chat("né\n".encode(encoding))[1]


def test_other_servers_words_for_no_limit(folder):
    answers = []
    for limits in {"top_k": 0, "top_p": 1}, {"top_k": -1, "top_p": 0}:
        (folder / "generation_config.json").write_text(json.dumps(limits | {"max_new_tokens": 20}))
        answers.append(answer(folder))
    assert answers[0] == answers[1]


def read_all_of(model):
    defaults, text = Defaults(model), Text(model)
    defaults.to_native({}), defaults.stop_strings({}), defaults.first_tokens()
    SpeechTokens(defaults.config).choices(None, "transcribe")
    text.decode(text.encode(CHAT) + text.end_tokens)
    spectrogram = Spectrogram(model.config("preprocessor_config.json", OF_THE_PREPROCESSOR))
    spectrogram.features(spectrogram.pieces(np.ones(9000, np.float32))[0])


@pytest.mark.parametrize("name", [*CONFIGS, "tokenizer.json", "chat_template.jinja"])
def test_a_changed_file_is_read_or_refused(folder, name):
    if name == "tokenizer_config.json":
        (folder / "chat_template.jinja").unlink()
    model, content = find_model(str(folder)), (folder / name).read_bytes()
    read_all_of(model)
    for changed in *changed_bytes(content, 30), *changed_json(content, 60 * name.endswith(".json")):
        (folder / name).write_bytes(changed)
        with contextlib.suppress(ingot.Error):
            read_all_of(model)


# ---- Sound


def tone(rate, seconds=0.5):
    time = np.arange(int(rate * seconds)) / rate
    return 0.5 * np.sin(2 * np.pi * 440 * time) * np.sin(np.pi * time / seconds)


def assert_is_the_tone(samples, tolerance):
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, tone(16000), atol=tolerance)


def encoded(samples, kind, subtype=None, rate=16000):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=kind)
    return file.getvalue()


def saved(kind, subtype=None, rate=16000, channels=1):
    return encoded(np.tile(tone(rate), (channels, 1)).T, kind, subtype, rate)


@pytest.mark.parametrize(
    ("kind", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_16", 44100, 2),
        ("WAV", "PCM_U8", 22050, 1),
        ("WAV", "ULAW", 8000, 1),
        ("WAVEX", "PCM_24", 96000, 6),
        ("WAV", "FLOAT", 16000, 1),
        ("FLAC", "PCM_16", 48000, 2),
        ("OGG", "VORBIS", 44100, 2),
        ("MP3", None, 44100, 2),
    ],
)
def test_sound_files(tmp_path, kind, subtype, rate, channels):
    content = saved(kind, subtype, rate, channels)
    # Its name is not UTF-8, and its ending misleads.
    (path := tmp_path / os.fsdecode(b"caf\xe9 1.raw")).write_bytes(content)
    for source in path, str(path), content, io.BytesIO(content):
        assert_is_the_tone(samples_of(source, None, 16000), 0.03)


@pytest.mark.parametrize("placeholder", [0, 0x7FFF_0000, 0x7FFF_F000, 0x8000_0000, 0xFFFF_FFFF])
def test_a_file_that_was_written_to_a_pipe(placeholder, caplog):
    wav, flac = bytearray(saved("WAV")), bytearray(saved("FLAC"))
    wav[4:8] = wav[40:44] = placeholder.to_bytes(4, "little")
    flac[22:26] = bytes(4)
    for content in wav, flac:
        assert_is_the_tone(samples_of(bytes(content), None, 16000), 1e-4)
    assert not caplog.text


NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 4 * 16000)
ID3_TAG = b"ID3\3\0\0" + bytes([0, 0, 2, 0]) + bytes(256)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "MP3", "OGG"])
def test_a_sound_that_is_cut_off_says_so(tmp_path, caplog, kind):
    content = ID3_TAG * (kind == "MP3") + encoded(NOISE, kind)
    whole = samples_of(content, None, 16000)
    assert len(whole) == len(NOISE) and not caplog.text
    (tmp_path / "memo").write_bytes(content[: len(content) * 3 // 4])
    part = samples_of(tmp_path / "memo", None, 16000)
    np.testing.assert_allclose(part, whole[: len(part)], atol=1e-6)
    of_all = "" if kind == "OGG" else " of its 4.0"
    assert f"memo' is cut off after {len(part) / 16000:.1f}{of_all} seconds" in caplog.text


def test_a_wav_that_lacks_all_its_sound_or_only_its_header_size(caplog):
    wav = encoded(NOISE, "WAV")
    assert len(samples_of(wav[:-44], None, 16000)) == len(NOISE) - 22 and not caplog.text
    assert len(samples_of(encoded(NOISE[:0], "WAV"), None, 16000)) == 0 and not caplog.text
    assert len(samples_of(wav[:44], None, 16000)) == 0 and "cut off after 0.0 seconds" in caplog.text


@pytest.mark.parametrize("step", [1, -1])
def test_an_mp3_that_does_not_count_its_frames_is_read_whole(caplog, step):
    """Its first frame suggests too short a length if it is loud, and too long a one if it is silent."""
    samples = np.concatenate([NOISE[:16000], np.zeros(48000)])[::step]
    counted = encoded(samples, "MP3")
    uncounted = counted[counted.index(counted[:2], counted.index(b"LAME")) :]
    assert b"Xing" in counted and b"Xing" not in uncounted
    for content in uncounted, ID3_TAG + uncounted:
        assert 0 <= len(samples_of(content, None, 16000)) - len(samples) < 2000
    assert not caplog.text
    assert len(samples_of(uncounted[:-5], None, 16000)) > 0.8 * len(samples)
    assert "the sound is cut off after" in caplog.text


def test_samples_of_each_type():
    sound = tone(48000)
    forms = sound, sound.tolist(), np.int16(sound * 2**15), np.uint8(sound * 128 + 128.5)
    for samples in *forms, np.stack([sound] * 2), np.stack([sound] * 2, axis=1):
        assert_is_the_tone(samples_of(samples, 48000, 16000), 0.01)
    with pytest.raises(ingot.Error, match="int64; give floats"):
        samples_of(np.int16(sound * 2**15).tolist(), 48000, 16000)
    with pytest.raises(ingot.Error, match="rate is 48; give"):
        samples_of(sound, 48, 16000)


def test_silence_is_left_out():
    spectrogram = Spectrogram(CONFIGS["preprocessor_config.json"])
    assert len(spectrogram.pieces(np.float32([*np.zeros(40000), *tone(8000, 0.01)]))) == 1
    assert spectrogram.pieces(np.zeros(100, np.float32)) == []


def test_what_is_no_sound_is_named(tmp_path):
    for content, message in (LFS_POINTER, "Git LFS"), (b"\0\0\0\x20ftypM4A " + bytes(99), "give a whole WAV"):
        (tmp_path / "memo").write_bytes(content)
        with pytest.raises(ingot.Error, match=message):
            samples_of(tmp_path / "memo", None, 16000)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "MP3"])
def test_a_changed_sound_is_read_or_refused(kind):
    for changed in changed_bytes(saved(kind, channels=2), 50):
        with contextlib.suppress(ingot.Error):
            assert np.isfinite(samples_of(changed, None, 16000)).all()
