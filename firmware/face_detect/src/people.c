#include "people.h"

#if !__has_include("face_recognise.h")

void people_start(dlq_context *detector) { (void)detector; }

dlq_status people_examine(const dlq_frame *frame, face_box *faces, int count, face_name *names,
                          int *saturated_layer)
{
    (void)frame, (void)faces, (void)count, (void)names, (void)saturated_layer;
    return DLQ_OK;
}

const char *people_obstacle(void) { return NULL; }

void people_serve(const char *fault) { (void)fault; }

#else
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "esp_heap_caps.h"
#include "esp_partition.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"

#include "face_recognise.h"
#include "face_store.h"
#include "serial_lines.h"

/* Each face takes over a second on an ESP32. */
enum { MOST_NAMED = 4, FRAMES_TO_ENROL = 50 };

/* In PSRAM, which leaves the internal RAM to the detector and to Wi-Fi. */
static struct {
    face_gallery gallery;
    face_crop crop;
    face_embedding embedding;
    uint32_t arena[(EMBEDDER_ARENA_BYTES + 3) / 4];
} *memory;

static dlq_context *detector, embedder;
static face_store store;

static struct {
    char name[FACE_NAME_BYTES];
    int frames_left, has_face;
    const char *obstacle;
    face_embedding embedding;
} enrolling;

static int read_slot(void *partition, int slot, void *bytes, size_t count)
{
    return partition &&
           esp_partition_read(partition, (size_t)slot * FACE_GALLERY_BYTES, bytes, count) == ESP_OK;
}

static int replace_slot(void *partition, int slot, const void *bytes, size_t count)
{
    const size_t offset = (size_t)slot * FACE_GALLERY_BYTES;
    return partition &&
           esp_partition_erase_range(partition, offset, FACE_GALLERY_BYTES) == ESP_OK &&
           (!count || esp_partition_write(partition, offset, bytes, count) == ESP_OK);
}

static void refuse(const char *command, const char *cause)
{
    printf("{\"command\":\"%s\",\"error\":\"%s\"}\n", command, cause);
}

static void reply(const char *command, face_result result)
{
    if (result != FACE_OK) {
        refuse(command, face_result_text(result));
        return;
    }
    printf("{\"command\":\"%s\",\"people\":[", command);
    for (uint32_t i = 0; i < memory->gallery.header.count; i++) {
        const face_person *person = &memory->gallery.people[i];
        char quoted[FACE_QUOTED_BYTES];
        printf("%s{\"number\":%d,\"name\":%s,\"photos\":%d}", i ? "," : "", (int)i + 1,
               face_report_quote(person->name, quoted), (int)person->photos);
    }
    puts("]}");
}

/* The gallery in RAM never gets ahead of the one in flash. */
static void save_and_reply(const char *command, face_result result)
{
    if (result == FACE_OK && (result = face_store_save(&store, &memory->gallery)) != FACE_OK)
        face_store_load(&store, &memory->gallery);
    reply(command, result);
}

void people_start(dlq_context *detector_context)
{
    memory = heap_caps_malloc(sizeof *memory, MALLOC_CAP_SPIRAM | MALLOC_CAP_8BIT);
    if (!memory) {
        refuse("start", "there is not enough PSRAM for recognition");
        return;
    }
    detector = detector_context, embedder = dlq_arena(memory->arena, sizeof memory->arena);
    const dlq_status status = dlq_check_memory(&embedder);
    if (status != DLQ_OK) { /* the app goes on detecting */
        refuse("start", dlq_status_text(status));
        heap_caps_free(memory), memory = NULL;
        return;
    }
    embedder.helper = detector->helper;
    store.read = read_slot, store.replace = replace_slot;
    store.user = (void *)esp_partition_find_first(ESP_PARTITION_TYPE_DATA,
                                                  ESP_PARTITION_SUBTYPE_ANY, "gallery");
    serial_lines_start();
    reply("start", face_store_load(&store, &memory->gallery));
}

dlq_status people_examine(const dlq_frame *frame, face_box *faces, int count, face_name *names,
                          int *saturated_layer)
{
    const int enrols = enrolling.frames_left && count == 1;
    enrolling.obstacle = count == 0                    ? "no face is in view"
                         : count > 1                   ? "several faces are in view"
                         : !face_is_near_enough(faces) ? "the face is too far; come nearer"
                                                       : NULL;
    if (!memory || !(enrols || memory->gallery.header.count)) return DLQ_OK;
    for (int i = 0, named = 0; i < count; i++) {
        names[i].is_too_far = !face_is_near_enough(&faces[i]);
        if (names[i].is_too_far || named == MOST_NAMED) continue;
        dlq_status status = face_level(detector, frame, &faces[i], &memory->crop);
        *saturated_layer = detector->saturated_layer;
        if (status != DLQ_OK) return status;
        status = face_embed(&embedder, frame, &faces[i], &memory->crop, &memory->embedding);
        *saturated_layer = embedder.saturated_layer;
        if (status != DLQ_OK) return status;

        const face_person *person = face_match(&memory->gallery, &memory->embedding,
                                               FACE_MIN_SIMILARITY, &names[i].similarity);
        names[i].was_examined = 1, names[i].name = person ? person->name : NULL;
        if (enrols) enrolling.has_face = 1, enrolling.embedding = memory->embedding;
        named++;
        vTaskDelay(1); /* lets the idle task feed the watchdog */
    }
    return DLQ_OK;
}

const char *people_obstacle(void) { return enrolling.frames_left ? enrolling.obstacle : NULL; }

static void begin_enrolling(const char *name)
{
    if (store.refusal != FACE_OK || !face_is_name(name)) {
        reply("enrol", store.refusal != FACE_OK ? store.refusal : FACE_ERROR_NAME);
        return;
    }
    strcpy(enrolling.name, name);
    enrolling.frames_left = FRAMES_TO_ENROL;
}

static void go_on_enrolling(const char *fault)
{
    if (enrolling.has_face) {
        enrolling.has_face = enrolling.frames_left = 0;
        save_and_reply("enrol", face_enrol(&memory->gallery, enrolling.name, &enrolling.embedding));
    } else if (enrolling.frames_left && !--enrolling.frames_left) {
        refuse("enrol", fault ? fault : enrolling.obstacle);
    }
}

static void rename_person(const char *number_and_name)
{
    char *name;
    const unsigned long number = strtoul(number_and_name, &name, 10);
    face_gallery *gallery = &memory->gallery;
    if (number < 1 || number > gallery->header.count || (*name && *name != ' '))
        reply("name", FACE_ERROR_UNKNOWN);
    else
        save_and_reply("name", face_rename(gallery, gallery->people[number - 1].name,
                                           name + strspn(name, " ")));
}

static void obey(char *command)
{
    char *rest = command + strcspn(command, " ");
    if (*rest) *rest++ = '\0';
    rest += strspn(rest, " ");
    if (!strcmp(command, "enrol") || !strcmp(command, "enroll"))
        begin_enrolling(rest);
    else if (!strcmp(command, "name"))
        rename_person(rest);
    else if (!strcmp(command, "forget"))
        save_and_reply("forget", face_forget(&memory->gallery, rest));
    else if (!strcmp(command, "list"))
        reply("list", store.refusal);
    else if (!strcmp(command, "erase") && !strcmp(rest, "all"))
        reply("erase", face_store_erase(&store, &memory->gallery));
    else
        refuse("?", "the commands are: enrol NAME, name NUMBER NAME, forget NAME, list, erase all");
}

void people_serve(const char *fault)
{
    if (!memory) return;
    go_on_enrolling(fault);
    for (char *line; !enrolling.frames_left && (line = serial_line());) obey(line);
}
#endif
