#include "runtime/output/outputs.h"

static bool export_shot(const ws_outputs *outputs, const ws_output_file *output, int shot, ws_error *error) {
    ws_text index = {0};
    ws_text_add(&index,
                "<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"0.1\">\n<Collection>\n");
    bool ok = true;
    for (int time = 0; ok && (size_t)time < output->shape.shape[1]; time++) {
        ws_path name = ws_path_format("%s_%d_%04d.vti", output->stem, shot, time);
        ws_array values = {0};
        ok = ws_output_read(outputs, output, shot, time, &values, error) &&
             ws_vtk_write(ws_staging_path(&outputs->staging, name.text).text, false, output->name, &values,
                          output->axes + 2, error);
        ws_array_free(&values);
        ws_text_format(&index, "<DataSet timestep=\"%s\" file=\"",
                       ws_number(time * output->axes[1].spacing, true).text);
        ws_add_xml_text(&index, name.text);
        ws_text_add(&index, "\"/>\n");
    }
    ws_text_add(&index, "</Collection>\n</VTKFile>\n");
    ws_path name = ws_path_format("%s_%d.pvd", output->stem, shot);
    ok = ok && (!index.failed || ws_out_of_memory(error)) &&
         ws_write_file(ws_staging_path(&outputs->staging, name.text).text, index.data, index.length, NULL, 0,
                       error);
    ws_text_free(&index);
    return ok;
}

bool ws_export_vtk(const ws_outputs *outputs, ws_error *error) {
    for (int k = outputs->first[WS_RESULT_SNAPSHOT]; k < outputs->first[WS_RESULT_FINAL]; k++)
        for (int shot = 0; shot < outputs->problem->shot_count; shot++)
            if (!export_shot(outputs, &outputs->list[k], shot, error)) return false;
    return true;
}
