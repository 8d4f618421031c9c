# yaml-language-server: $schema=../docs/rules.schema.json
#
# The tables have no `path`, so each is looked up by name under --data.
# `orders` is a Delta table: its NOT NULL columns and its CHECK come from its own log.
tables:
  main.shop.customers:
    primary_key: {name: customers_pk, columns: [id], rely: true}
    unique: [email]
    not_null: [email, country]
    checks:
      country_code: length(country) = 2

  main.shop.products:
    columns: {price: "DECIMAL(8,2)"}
    primary_key: sku
    checks:
      sku_format: sku LIKE 'SKU-%'

  main.shop.orders:
    primary_key: {name: orders_pk, columns: [id], rely: false}
    foreign_keys:
      - {name: orders_customer_fk, columns: [customer_id], references: customers, rely: false}
      - {name: orders_product_fk, columns: [sku], references: products, rely: false}
    checks:
      plausible_quantity: {expr: quantity <= 20, severity: warn}
    min_rows: 100
