"""The detector's C: its accuracy, its decoding, and its contract."""

from dataclasses import replace

import numpy as np
import pytest

from dlq.data.pictures import list_pictures
from dlq.engines.decoding import Decoder
from dlq.face import open_photo
from dlq.face.detector import camera_frame
from tests.support import run_on_host
from tests.support.detectors import meter_decoding
from tests.support.faces import CROWDED, decode, iou, measure_detection
from tests.support.public_models import DATA

ASTRONAUT = DATA / "photos" / "face" / "astronaut.png"

PRELUDE = """
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "face_detect.h"

static size_t load(const char *name, void *to, size_t most)
{
    FILE *file = fopen(name, "rb");
    size_t bytes = fread(to, 1, most, file);
    fclose(file);
    return bytes;
}

static inline void print(const face_box *faces, int count)
{
    for (const face_box *face = faces; face < faces + count; face++) {
        printf("%.9g %.9g %.9g %.9g %.9g ",
               face->score, face->x, face->y, face->width, face->height);
        for (int i = 0; i < 5; i++)
            printf("%.9g %.9g ", face->landmarks[i].x, face->landmarks[i].y);
    }
    puts("");
}
"""


def rows(faces):
    return np.array([[face.score, *face.box, *face.landmarks.ravel()] for face in faces])


def printed_rows(output):
    return [np.array(line.split(), float).reshape(-1, 15) for line in output.splitlines()]


def test_it_finds_the_marked_faces_as_the_float_model_does(library):
    result = measure_detection(library)
    assert result.marked == 43
    assert result.found >= 41
    assert result.unmatched <= 3
    assert result.in_empty_photos == 0
    assert result.least_iou_with_float >= 0.95
    assert result.largest_landmark_error < 0.1


def test_the_whole_ram_is_at_most_108_kib(library):
    assert library.bundle.program.plan.arena_bytes <= 108 * 1024
    assert not library.bundle.graph.float_nodes


def test_drawn_scenes_calibrate_it_for_real_photos(library):
    photos = [*list_pictures(DATA / "faces"), *list_pictures(DATA / "photos")]
    result = library.verify(photos, on="host")
    assert result.passed, result.failures
    assert min(result.snr_db.values()) >= 55
    assert not any(layer.saturated for layer in result.layers)


def test_landmarks_lie_on_the_eyes_nose_and_mouth(detector):
    (face,) = detector.detect(open_photo(ASTRONAUT))
    model_labelled = [(204, 101), (247, 104), (224, 125), (203, 140), (245, 142)]
    assert np.linalg.norm(face.landmarks - model_labelled, axis=1).max() < 12


def test_decoding_is_textbook_nms_at_any_capacity(library):
    """Every cell is a candidate here, which no photo achieves."""
    random = np.random.default_rng(0)
    heads = {
        "cls": random.uniform(0.6, 1, (420, 1)),
        "obj": random.uniform(0.6, 1, (420, 1)),
        "bbox": random.normal(0.5, 0.5, (420, 4)),
        "kps": random.normal(0, 1, (420, 10)),
    }
    outputs = {
        f"{name}_{stride}": part.astype("f4")
        for name, head in heads.items()
        for stride, part in zip((8, 16, 32), np.split(head, [320, 400]), strict=True)
    }
    values, bundle = [outputs[port.name] for port in library.graph.outputs], library.bundle
    found = [
        rows(
            Decoder(replace(bundle.ends.head, most_boxes=capacity), bundle.graph).boxes(
                values, bundle.ends.image.place(160, 120), least
            )
        )
        for capacity, least in ((420, 0.6), (5, 0.6), (0, 0.6), (420, 0.9), (420, 0))
    ]
    every = rows(decode(outputs))
    assert 50 < len(every) < 420
    expected = [every, every[:5], [], rows(decode(outputs, 0.9)), every]
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-3)


def test_decoding_is_cheap_also_where_every_cell_passes(library, emulator, tmp_path):
    picture = camera_frame(open_photo(CROWDED))[0].decode()
    count, readings = meter_decoding(library, picture, tmp_path)
    assert count >= 5
    assert max(reading.cycles for reading in readings) < 0.03 * library.profile().cycles


def test_results_are_in_the_pixels_of_a_larger_cropped_frame(library, tmp_path):
    small = camera_frame(open_photo(CROWDED))[0].decode()
    large = np.pad(small.repeat(2, 0).repeat(2, 1), ((30, 2), (50, 6), (0, 0)), constant_values=200)
    (tmp_path / "small").write_bytes(small.tobytes())
    (tmp_path / "large").write_bytes(large.tobytes())
    source = """
    static uint8_t pixels[376 * 272 * 3];

    int main(void)
    {
        face_box faces[16];
        int count;
        void *arena = malloc(YUNET_ARENA_BYTES);
        dlq_context context = dlq_arena(arena, YUNET_ARENA_BYTES);
        dlq_frame frame = dlq_frame_of(pixels, load("small", pixels, sizeof pixels), 160, 120,
                                       DLQ_RGB888);
        assert(!yunet_detect(&context, &frame, FACE_MIN_SCORE, faces, 16, &count));
        print(faces, count);

        frame = dlq_frame_of(pixels, load("large", pixels, sizeof pixels), 376, 272, DLQ_RGB888);
        frame.crop = (dlq_rect){50, 30, 320, 240};
        context.helper = dlq_helper_create();
        assert(!yunet_detect(&context, &frame, FACE_MIN_SCORE, faces, 16, &count));
        print(faces, count);
        dlq_helper_destroy(context.helper);
        free(arena);
    }"""
    plain, cropped = printed_rows(run_on_host(PRELUDE + source, library.folder, tmp_path))
    assert len(plain) >= 5
    corner = [50, 30]
    expected = plain * [1, *[2] * 14] + [0, *corner, 0, 0, *corner * 5]
    np.testing.assert_allclose(cropped, expected, atol=1e-3)


def test_bad_arguments_give_a_status_and_no_faces(library, tmp_path):
    (tmp_path / "frame").write_bytes(camera_frame(open_photo(ASTRONAUT))[0].pixels)
    source = """
    static uint8_t pixels[2 * 160 * 120];
    static uint32_t arena[YUNET_ARENA_BYTES / 4 + 1];

    static void show(dlq_context *context, const dlq_frame *frame,
                     face_box *faces)
    {
        int count = 99;
        printf("%d", yunet_detect(context, frame, FACE_MIN_SCORE, faces, 1, &count));
        printf(":%d ", count);
    }

    int main(void)
    {
        face_box face;
        dlq_context context = dlq_arena(arena, sizeof arena), small = dlq_arena(arena, 1000);
        dlq_frame frame = dlq_frame_of(pixels, load("frame", pixels, sizeof pixels), 160, 120,
                                       DLQ_RGB565), cut = frame;
        cut.bytes--;
        show(&context, &frame, &face);
        show(NULL, &frame, &face);
        show(&context, NULL, &face);
        show(&context, &frame, NULL);
        show(&small, &frame, &face);
        show(&context, &cut, &face);
        printf("%d", yunet_detect(&context, &frame, FACE_MIN_SCORE, &face, 1, NULL));
    }"""
    output = run_on_host(PRELUDE + source, library.folder, tmp_path)
    assert output == "0:1 1:0 1:0 1:0 2:0 4:0 1"


@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (3, 4000)])
def test_a_photo_of_any_shape_becomes_a_frame(detector, size):
    assert detector.detect(open_photo(ASTRONAUT).resize(size)) == []


def test_results_follow_the_size_of_the_photo(detector):
    photo = open_photo(ASTRONAUT)
    (face,), (larger,) = detector.detect(photo), detector.detect(photo.resize((1536, 1536)))
    assert iou(larger.box, 3 * face.box) > 0.9
