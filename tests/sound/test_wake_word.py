"""ESPHome's okay_nabu, which keeps state, from PCM to detections."""

import shutil

import numpy as np

import dlq
from dlq.data.made_up_sounds import ordinary_sound
from tests.support import cli, cli_json, run_on_host, sounds
from tests.support.model_files import READING
from tests.support.public_models import DATA, MODELS
from tests.support.sounds import SOUNDS, check_any_pieces, pcm_of, write_wav


def test_it_detects_the_two_clips_and_nothing_else(nabu):
    for heard in nabu.listen(sounds.clips()):
        assert [each.label for each in heard.detections] == ["Okay Nabu"] * ("nabu" in heard.file)
    assert "s  detected Okay Nabu" in cli("run", nabu.folder, SOUNDS / "okay_nabu_1.wav").stdout


def test_a_word_at_the_very_end_is_detected(nabu):
    (heard,) = nabu.listen(pcm_of(SOUNDS / "okay_nabu_2.wav")[:23500])
    assert [each.seconds for each in heard.detections] == [23500 / 16000]


def test_each_file_starts_from_a_reset_on_every_engine(nabu):
    files = [SOUNDS / "no_1000ms.wav", DATA / "speech.wav", SOUNDS / "no_1000ms.wav"]
    (python,), (host,) = (nabu.run(files, on).values() for on in ("python", "host"))
    np.testing.assert_array_equal(python, host)
    np.testing.assert_array_equal(host[:32], host[64:])


def test_any_pieces_give_the_same_bits(nabu, tmp_path):
    pcm = np.tile(pcm_of(SOUNDS / "okay_nabu_2.wav"), 3)
    assert len(check_any_pieces(nabu, pcm, tmp_path)) == 3


def test_a_minute_of_trying_sound_stays_with_float(nabu):
    assert sounds.errors_against_float(nabu, sounds.trying_sound(60)).max() < 0.01


def test_listening_takes_at_most_8_percent_of_a_core(nabu, emulator, tmp_path):
    assert (
        sounds.share_of_a_core(nabu, pcm_of(SOUNDS / "yes_1000ms.wav")[:7680], tmp_path)[1] <= 0.08
    )


def test_on_the_s3_its_weights_lie_in_ram_and_it_takes_3_2_percent(shared, emulator, tmp_path):
    model = dlq.quantize(sounds.OKAY_NABU, board="esp32s3")
    assert model.bundle.program.plan.layers_in_ram
    assert (
        sounds.share_of_a_core(model, pcm_of(SOUNDS / "yes_1000ms.wav")[:7680], tmp_path)[1]
        <= 0.032
    )
    assert not dlq.quantize(sounds.OKAY_NABU, fast_weights=0).bundle.program.plan.layers_in_ram


def test_eval_sets_the_word_s_folder_against_the_others(nabu, tmp_path):
    for path in sounds.clips():
        write_wav(tmp_path / path.stem.rsplit("_", 1)[0] / path.name, pcm_of(path))
    result = cli_json("eval", nabu.folder, tmp_path)
    assert (result["confusion"], result["float_top1"]) == ([[6, 0], [0, 2]], 1)
    assert cli_json("verify", nabu.folder, "--data", tmp_path / "okay_nabu", "--on", "host")[
        "passed"
    ]
    shutil.rmtree(tmp_path / "okay_nabu")
    assert (
        "no folder is named Okay Nabu" in cli_json("eval", nabu.folder, tmp_path, status=1)["error"]
    )


def test_raw_samples_feed_a_model_whose_state_is_found(shared):
    model = dlq.quantize(MODELS / "silero_vad.onnx", audio="pcm,step=32,smooth=2", shape=(1, 576))
    speech, silence = model.listen(
        [SOUNDS / "yes_1000ms.wav", SOUNDS / "silence_1000ms.wav"], "python"
    )
    assert (len(speech.detections), len(silence.detections)) == (1, 0)


def test_two_opened_models_share_their_features(nabu, tmp_path):
    (tmp_path / "0.bin").write_bytes(nabu.file)
    pcm = ordinary_sound(16000)[:8000]
    pcm.tofile(tmp_path / "pcm")
    source = r"""
    #include "dlq_audio.h"
    static int frames;
    static void count_frame(const void *params, void *work, const dlq_pcm_frame *pcm, float *out)
    {
        frames++, dlq_micro_features(params, work, pcm, out);
    }
    static void show(void *user, const dlq_heard *heard)
    {
        (void)user;
        printf("%d %d %.9g\n", (int)heard->listener, (int)heard->samples, heard->outputs[0]);
    }
    int main(void)
    {
        static int16_t pcm[8000];
        static uint32_t memory[2][2000];
        size_t size;
        dlq_model model;
        dlq_context contexts[2];
        void *file = read_model(0, &size);
        assert(fread(pcm, 2, 8000, fopen("pcm", "rb")) && !dlq_open(&model, file, size));
        const dlq_sound *sound = DLQ_IN(model.file, dlq_sound, sound);
        model.functions[sound->features] = (dlq_routine *)count_frame;
        const dlq_listener both[] = {{&model, contexts, memory[0], sizeof *memory, 0},
                                     {&model, contexts + 1, memory[1], sizeof *memory, 0}};
        assert(!dlq_arena_alloc(contexts, &model) && !dlq_arena_alloc(contexts + 1, &model));
        for (int at = 0; at < 8000; at += 250)
            assert(!dlq_listen(both, 2, pcm + at, 250, show, NULL));
        printf("9 9 %d", frames);
        dlq_arena_free(contexts), dlq_arena_free(contexts + 1), free(file);
    }"""
    *rows, last = np.loadtxt(run_on_host(READING + source, nabu.folder, tmp_path).splitlines())
    first, second = np.array(rows[::2]), np.array(rows[1::2])
    assert np.array_equal(first[:, 1:], second[:, 1:]) and set(second[:, 0]) == {1}
    (expected,) = nabu.listen(pcm)[0].outputs.values()
    assert np.array_equal(first[:, 2].astype(np.float32), expected.ravel()[: len(first)])
    assert last[2] == 1 + (8000 - nabu.sound.window) // nabu.sound.step


def test_a_voice_activity_model_gates_the_word(nabu, tmp_path):
    """A threshold that no score reaches stands for a model that hears no voice."""
    (tmp_path / "0.bin").write_bytes(dlq.quantize(MODELS / "tflite" / "mww_vad_v2.tflite").file)
    (tmp_path / "1.bin").write_bytes(nabu.file)
    (pcm := pcm_of(SOUNDS / "okay_nabu_2.wav")[:28000]).tofile(tmp_path / "pcm")
    source = r"""
    #include <string.h>
    #include "dlq_audio.h"
    static void show(void *user, const dlq_heard *heard)
    {
        if (heard->detected >= 0)
            printf("%d %d %d\n", *(int *)user, (int)heard->listener, (int)heard->samples);
    }
    int main(void)
    {
        static int16_t pcm[28000];
        static uint32_t memory[2][2000];
        static dlq_model models[2];
        dlq_context contexts[2];
        void *files[2];
        size_t size;
        assert(fread(pcm, 2, 28000, fopen("pcm", "rb")));
        for (int i = 0; i < 2; i++) {
            files[i] = read_model(i, &size);
            assert(!dlq_open(models + i, files[i], size));
            assert(!dlq_arena_alloc(contexts + i, models + i));
        }
        for (int threshold = 0; threshold <= 2; threshold += 2) {
            const dlq_listener both[] = {
                {models, contexts, memory[0], sizeof *memory, (float)threshold},
                {models + 1, contexts + 1, memory[1], sizeof *memory, 0}};
            memset(memory, 0, sizeof memory);
            for (int at = 0; at < 28000; at += 7000)
                assert(!dlq_listen_gated(both, 2, pcm + at, 7000, show, &threshold));
        }
        for (int i = 0; i < 2; i++) dlq_arena_free(contexts + i), free(files[i]);
    }"""
    (found,) = nabu.listen(pcm)[0].detections
    printed = run_on_host(READING + source, nabu.folder, tmp_path)
    assert printed == f"0 1 {round(found.seconds * 16000)}\n"
