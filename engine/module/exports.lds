/* Only the entry point, so that nothing here meets another library's copy of it. */
{
  global: PyInit__engine;
  local: *;
};
