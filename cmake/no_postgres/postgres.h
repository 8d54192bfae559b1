#error "Only src/pg may include PostgreSQL headers"
