std = 'lua51'
max_line_length = 130
read_globals = {'ARGV', 'KEYS', 'cjson', 'cmsgpack', 'redis', 'struct'}
include_files = {'store/internal/script/lua/**/*.lua'}
-- PascalCase globals are the layouts and constants of store/internal/record. The linker resolves and checks them.
ignore = {'113/[A-Z][a-z]%w*'}
