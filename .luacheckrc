std = "lua54"
max_line_length = 120
exclude_files = { "build*/" }

read_globals = {
  "equations", "field", "material", "observable", "traction", "source", "ensure", "advise",
  "Dx", "Dy", "Dz", "Dxx", "Dyy", "Dzz", "harmonic", "coordinate", "interpolate", "nearby", "inside",
  "dt", "dx", "dy", "dz", "sqrt", "exp", "log", "sin", "cos", "abs", "min", "max", "where", "lt", "le", "eq",
  "simulation", "physics", "option", "here", "absorb", "sponge", "fixed",
  "ricker", "gaussian", "gaussian_derivative", "sampled", "filtered",
  "band_pass", "low_pass", "high_pass", "mute", "gain", "normalise", "point_to_line",
  "directed", "fibre", "line", "shots_at", "read_array", "read_points", "read_survey",
}
globals = { "Dt", "Dtt", "Next" }
