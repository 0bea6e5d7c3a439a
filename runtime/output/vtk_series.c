#include "runtime/output/outputs.h"

static bool export_shot(const ws_outputs *outputs, const ws_output_file *output, int shot, ws_error *error) {
    ws_path name = ws_path_format("%s_%d.pvd", output->stem, shot);
    ws_auto_writer index = {0};
    if (!ws_writer_open(&index, ws_staging_path(&outputs->staging, name.text).text, error)) return false;
    ws_writer_format(
        &index, "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"0.1\">\n<Collection>\n");
    for (int time = 0; (size_t)time < output->shape.shape[1]; time++) {
        name = ws_path_format("%s_%d_%04d.vti", output->stem, shot, time);
        ws_path path = ws_staging_path(&outputs->staging, name.text);
        ws_auto_array values = {0};
        if (!ws_output_read(outputs, output, shot, time, &values, error)) return false;
        if (!ws_vtk_write(path.text, false, output->name, &values, output->axes + 2, error)) return false;
        ws_writer_format(&index, "<DataSet timestep=\"%s\" file=\"%s\"/>\n",
                         ws_number(time * output->axes[1].spacing, true).text, ws_xml_text(name.text).text);
    }
    ws_writer_format(&index, "</Collection>\n</VTKFile>\n");
    return ws_writer_commit(&index, error);
}

bool ws_export_vtk(const ws_outputs *outputs, ws_error *error) {
    for (int k = outputs->first[WS_RESULT_SNAPSHOT]; k < outputs->first[WS_RESULT_FINAL]; k++)
        for (int shot = 0; shot < outputs->problem->shot_count; shot++)
            if (!export_shot(outputs, &outputs->list[k], shot, error)) return false;
    return true;
}
