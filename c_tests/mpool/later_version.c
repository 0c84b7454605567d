// Preloaded, this makes any Open MPI claim to be a release that the component does not know.
const char opal_version_string[] = "6.0.0a1";
