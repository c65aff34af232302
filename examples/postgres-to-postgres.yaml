# Copies a table from one PostgreSQL database to another. The first feed reads
# every row, in parts over the whole cluster; later ones read only the changes.
#
# The source needs a primary key `id` and a column `updated_at`. Give the two URLs as
# GRIDNODE_SECRET_SHOP and GRIDNODE_SECRET_WAREHOUSE: postgres://USER:PASSWORD@HOST/DATABASE
name: postgres-to-postgres
params:
  table: {default: orders}
source:
  sql:
    url: ${secrets.SHOP}
    table: ${params.table}
    split: auto
incremental: {field: updated_at}
targets:
  - sql:
      url: ${secrets.WAREHOUSE}
      table: ${params.table}
      key: [id]
