/* Only the entry point, so that no other library's copy of a symbol replaces the engine's. */
{
  global: PyInit__engine;
  local: *;
};
