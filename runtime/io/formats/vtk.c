/* VTK image data for ParaView. VTK wants x fastest, so the axes are reversed on the way out. */
#include "runtime/io/formats/formats.h"

typedef struct {
    size_t size[3]; /* x, y, z */
    double spacing[3], origin[3];
} vtk_grid;

static ws_path triple(const double *values) {
    return ws_path_format("%s %s %s", ws_number(values[0], false).text, ws_number(values[1], false).text,
                          ws_number(values[2], false).text);
}

static void add_xml_head(ws_writer *writer, const vtk_grid *grid, const char *name, const ws_array *array) {
    ws_path extent =
        ws_path_format("0 %zu 0 %zu 0 %zu", grid->size[0] - 1, grid->size[1] - 1, grid->size[2] - 1);
    uint64_t bytes = ws_array_bytes(array);
    ws_writer_format(
        writer,
        "<?xml version=\"1.0\"?>\n"
        "<VTKFile type=\"ImageData\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">\n"
        "<ImageData WholeExtent=\"%s\" Origin=\"%s\" Spacing=\"%s\">\n<Piece Extent=\"%s\">\n"
        "<PointData Scalars=\"%s\">\n"
        "<DataArray type=\"Float%d\" Name=\"%s\" format=\"appended\" offset=\"0\"/>\n"
        "</PointData>\n</Piece>\n</ImageData>\n<AppendedData encoding=\"raw\">\n_",
        extent.text, triple(grid->origin).text, triple(grid->spacing).text, extent.text,
        ws_xml_text(name).text, array->type == WS_FLOAT64 ? 64 : 32, ws_xml_text(name).text);
    ws_writer_add(writer, &bytes, sizeof bytes);
}

static void add_legacy_head(ws_writer *writer, const vtk_grid *grid, const char *name,
                            const ws_array *array) {
    ws_stem word = ws_file_stem(name);
    ws_writer_format(
        writer,
        "# vtk DataFile Version 3.0\nWavesmith\nBINARY\nDATASET STRUCTURED_POINTS\nDIMENSIONS %zu %zu %zu\n"
        "ORIGIN %s\nSPACING %s\nPOINT_DATA %zu\nSCALARS %s %s 1\nLOOKUP_TABLE default\n",
        grid->size[0], grid->size[1], grid->size[2], triple(grid->origin).text, triple(grid->spacing).text,
        ws_array_count(array), word.text[0] ? word.text : "values", ws_type_c_name(array->type));
}

static void swap_bytes(ws_array *array, size_t count) {
    unsigned char *bytes = array->data;
    size_t size = ws_type_size(array->type);
    for (size_t at = 0; at < count * size; at += size) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size);
        word = __builtin_bswap64(word) >> (64 - 8 * size);
        memcpy(bytes + at, &word, size);
    }
}

/* `slab` holds a few planes of constant z, so that each cache line of the array is read once. */
static void add_values(ws_writer *writer, const vtk_grid *grid, const ws_array *array, ws_array *slab,
                       bool big_endian) {
    size_t nx = grid->size[0], ny = grid->size[1], nz = grid->size[2];
    for (size_t first = 0; first < nz; first += slab->shape[0]) {
        size_t planes = nz - first < slab->shape[0] ? nz - first : slab->shape[0];
        for (size_t y = 0; y < ny; y++)
            for (size_t x = 0; x < nx; x++)
                for (size_t z = 0; z < planes; z++)
                    ws_array_set(slab, (z * ny + y) * nx + x,
                                 ws_array_get(array, (x * ny + y) * nz + first + z));
        if (big_endian) swap_bytes(slab, planes * nx * ny);
        ws_writer_add(writer, slab->data, planes * nx * ny * ws_type_size(slab->type));
    }
}

bool ws_vtk_write(const char *path, bool legacy, const char *name, const ws_array *array,
                  const ws_file_axis *axes, ws_error *error) {
    int skipped = 0;
    while (array->rank - skipped > 3 && array->shape[skipped] == 1) skipped++;
    int rank = array->rank - skipped;
    if (rank > 3)
        return ws_file_error(
            error, path,
            "VTK takes up to three axes, but the array is %s; pick one with --shot and --snapshot",
            ws_shape_name(array->rank, array->shape).text);
    vtk_grid grid = {{1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    for (int k = 0; k < rank; k++) {
        int axis = rank == 2 ? 2 * k : k;
        grid.size[axis] = array->shape[skipped + k];
        grid.origin[axis] = axes[skipped + k].origin;
        if (axes[skipped + k].spacing != 0) grid.spacing[axis] = axes[skipped + k].spacing;
    }
    size_t slab_shape[] = {grid.size[2] < 8 ? grid.size[2] : 8, grid.size[1], grid.size[0]};
    ws_auto_array slab = {0};
    ws_writer writer;
    if (!ws_array_create(&slab, 3, slab_shape, array->type, error) || !ws_writer_open(&writer, path, error))
        return false;
    (legacy ? add_legacy_head : add_xml_head)(&writer, &grid, name, array);
    add_values(&writer, &grid, array, &slab, legacy);
    ws_writer_format(&writer, legacy ? "\n" : "\n</AppendedData>\n</VTKFile>\n");
    return ws_writer_commit(&writer, error);
}
