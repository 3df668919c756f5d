/*
 * The reader, on files whose checksums are right and whose contents are anything.
 *
 * An input is a trace with its columns unpacked, so that the fuzzer can change and resize them:
 *
 *   options | (MARK CHUNK header | MARK column bytes | MARK NEXT_FILE | MARK NEXT_STREAM |
 *              MARK HARM where, how)...
 *
 * Each chunk is compressed and sealed by the real code. HARM then changes or cuts the file.
 * FUZZ_CONVERT="FILE..." prints one host's files in this form instead, as a seed.
 */
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtrace/format/folder.h"
#include "libtrace/write/pack.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/target.h"

#define MARK "\xfa\xce\xb0"
enum { MARK_SIZE = sizeof MARK - 1, CHUNK = 0xf0, NEXT_FILE, HARM, NEXT_STREAM };
enum { SEEK = 1, LIMIT = 2, FOLLOW = 4, FILTER = 8, LAST = 16, WITHOUT_CPU = 32 };

static struct {
    const char *trace;
    char folder[PATH_MAX];
    uint32_t file_number;
    struct bytes file, chunk;
    struct chunk_draft draft;
    bool is_in_chunk;
    struct chunk_header header;
    uint64_t key_offset;
} writer;

static struct packer packer;

static void end_chunk(void)
{
    if (!writer.is_in_chunk)
        return;
    writer.header.offset = writer.file.size;
    if (writer.header.flags & CHUNK_KEY)
        writer.key_offset = writer.header.offset;
    writer.header.key_offset = writer.key_offset;
    packer_pack(&packer, &writer.draft, &writer.chunk);
    chunk_seal(&writer.chunk, &writer.header);
    bytes_put(&writer.file, writer.chunk.data, writer.chunk.size);
    chunk_draft_clear(&writer.draft);
    writer.is_in_chunk = false;
}

static void end_file(void)
{
    char path[PATH_MAX];

    end_chunk();
    folder_file_path(writer.folder, ++writer.file_number, path);
    int fd = creat(path, 0600);
    assert(write(fd, writer.file.data, writer.file.size) == (ssize_t)writer.file.size);
    close(fd);
    writer.file.size = writer.key_offset = 0;
}

static void start_stream(const char *name)
{
    snprintf(writer.folder, sizeof writer.folder, "%s/%s", writer.trace, name);
    mkdir(writer.folder, 0700);
    writer.file_number = 0;
}

static void harm(const uint8_t *how, size_t size)
{
    end_chunk();
    if (size < 3 || !writer.file.size)
        return;
    size_t at = (size_t)(how[0] | how[1] << 8) % writer.file.size;
    if (how[2])
        writer.file.data[at] ^= how[2];
    else
        writer.file.size = at;
}

static void take_part(unsigned what, const uint8_t *data, size_t size)
{
    if (what == CHUNK) {
        end_chunk();
        writer.header = (struct chunk_header){0};
        memcpy(&writer.header, data, size < sizeof writer.header ? size : sizeof writer.header);
        writer.is_in_chunk = true;
    } else if (what == NEXT_FILE) {
        end_file();
    } else if (what == NEXT_STREAM) {
        end_file();
        start_stream("host.cpu");
    } else if (what == HARM) {
        harm(data, size);
    } else if (writer.is_in_chunk && what < COLUMN_COUNT) {
        bytes_put(&writer.draft.columns[what], data, size);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *folder = scratch_folder();
    const uint8_t *end = data + size;
    struct trace_summary summary;

    if (size < 2)
        return 0;
    writer.trace = folder;
    start_stream("host");
    for (const uint8_t *part = memmem(data, size, MARK, MARK_SIZE), *next;
         part && part + MARK_SIZE < end; part = next) {
        const uint8_t *body = part + MARK_SIZE + 1;

        next = memmem(body, end - body, MARK, MARK_SIZE);
        take_part(body[-1], body, (next ?: end) - body);
    }
    end_file();

    int64_t ns = (int64_t)data[1] * data[1] * 1000;
    struct trace_options options = {.from_ns = data[0] & SEEK ? ns : 0,
                                    .to_ns = 2 * ns,
                                    .has_to = data[0] & LIMIT,
                                    .last_ns = data[0] & LAST ? ns : 0,
                                    .follow = data[0] & FOLLOW,
                                    .with_cpu = !(data[0] & WITHOUT_CPU),
                                    .name_glob = data[0] & FILTER ? "*e*" : NULL};
    scratch_read(folder, &options, &summary);
    return 0;
}

static void print_part(int what, const void *data, size_t size)
{
    printf(MARK "%c", what);
    fwrite(data, 1, size, stdout);
}

static void convert(const char *path)
{
    static struct chunk chunk;
    static struct bytes column;
    struct chunk_file file = {.fd = open(path, O_RDONLY)};
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();

    file.size = (uint64_t)lseek(file.fd, 0, SEEK_END);
    for (uint64_t at = 0; at < file.size; at += chunk.header.size) {
        assert(chunk_file_read(&file, at, &chunk) == CHUNK_INTACT);
        print_part(CHUNK, &chunk.header, sizeof chunk.header);
        for (int i = 0; i < COLUMN_COUNT; i++)
            if (chunk_unpack(&chunk, decompressor, i, &column) && column.size)
                print_part(i, column.data, column.size);
    }
    print_part(HARM, "", 0);
    close(file.fd);
    ZSTD_freeDCtx(decompressor);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    char *paths = getenv("FUZZ_CONVERT");

    (void)argc, (void)argv;
    if (paths) {
        printf("%c%c", 0, 100);
        for (const char *path, *before = NULL; (path = strsep(&paths, " ")); before = path) {
            if (before)
                print_part(strstr(path, ".cpu/") && !strstr(before, ".cpu/") ? NEXT_STREAM
                                                                             : NEXT_FILE,
                           "", 0);
            convert(path);
        }
        exit(0);
    }
    packer_init(&packer);
    return 0;
}
