-- Invented orders.
CREATE TABLE orders (id INTEGER PRIMARY KEY, item TEXT, price REAL, status TEXT, days_since_delivery INTEGER, final_sale TEXT);
INSERT INTO orders VALUES
  (101, 'kettle', 39.00, 'delivered', 3, 'no'),
  (102, 'desk lamp', 24.50, 'delivered', 12, 'no'),
  (103, 'headphones', 89.99, 'delivered', 30, 'no'),
  (104, 'rain jacket', 120.00, 'delivered', 7, 'no'),
  (105, 'blender', 64.00, 'delivered', 1, 'no'),
  (106, 'backpack', 55.00, 'delivered', 21, 'no'),
  (107, 'keyboard', 72.25, 'delivered', 9, 'no'),
  (108, 'yoga mat', 18.00, 'delivered', 15, 'no'),
  (109, 'bookshelf', 140.00, 'processing', NULL, 'no'),
  (110, 'coffee grinder', 45.00, 'processing', NULL, 'no'),
  (111, 'running shoes', 95.00, 'processing', NULL, 'no'),
  (112, 'monitor', 210.00, 'processing', NULL, 'no'),
  (113, 'wool scarf', 22.00, 'processing', NULL, 'yes'),
  (114, 'tent', 180.00, 'processing', NULL, 'no'),
  (115, 'toaster', 35.00, 'delivered', 75, 'no'),
  (116, 'watch', 150.00, 'delivered', 31, 'no'),
  (117, 'party dress', 60.00, 'delivered', 4, 'yes'),
  (118, 'office chair', 199.00, 'shipped', NULL, 'no'),
  (119, 'speaker', 80.00, 'refunded', 10, 'no'),
  (120, 'camera', 430.00, 'delivered', 52, 'no');
