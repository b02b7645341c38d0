-- A database as commit 9f53b29 left it: its tables and triggers, a log with plain values, and
-- writes that still wait in the outbox. It stands for what users have stored, so never edit it.
SET FOREIGN_KEY_CHECKS = 0;

CREATE TABLE `baskets` (
  `id` char(36) CHARACTER SET ascii COLLATE ascii_general_ci NOT NULL,
  `items` json NOT NULL,
  `created_at` datetime(3) NOT NULL DEFAULT (utc_timestamp(3)),
  `cancelled_at` datetime(3) DEFAULT NULL,
  PRIMARY KEY (`id`),
  KEY `baskets_age` (`created_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

INSERT INTO `baskets` (`id`, `items`, `created_at`, `cancelled_at`) VALUES
('de64e816-3ce3-4c72-9064-ca2d3a4107e5', '[{\"quantity\": 1, \"productId\": \"4\"}]', '2027-01-02 11:49:35.756', NULL);

CREATE TABLE `breakwater_binlog` (
  `feed` varchar(40) NOT NULL,
  `server` varchar(40) NOT NULL,
  `file` varchar(255) NOT NULL,
  `position` bigint unsigned NOT NULL,
  PRIMARY KEY (`feed`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

CREATE TABLE `breakwater_binlog_leader` (
  `feed` varchar(40) NOT NULL,
  `holder` varchar(36) DEFAULT NULL,
  `renewed_at` datetime(3) NOT NULL,
  `proved_at` datetime(3) DEFAULT NULL,
  `lag_ms` int unsigned DEFAULT NULL,
  PRIMARY KEY (`feed`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

CREATE TABLE `breakwater_epoch` (
  `id` tinyint unsigned NOT NULL,
  `token` varchar(36) NOT NULL,
  `unused` varchar(64) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `breakwater_epoch` (`id`, `token`, `unused`) VALUES
(1, '41445e57-77d1-4b50-aff7-7165bdbc2b4c', '');

CREATE TABLE `breakwater_instances` (
  `id` varchar(36) NOT NULL,
  `seen_at` datetime(3) NOT NULL,
  `watching` tinyint(1) NOT NULL DEFAULT '0',
  `report` mediumtext,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `breakwater_instances` (`id`, `seen_at`, `watching`, `report`) VALUES
('d933acb7-d084-429f-bff4-10e6ccf2ecce', '2027-01-02 11:49:39.351', 0, NULL);

CREATE TABLE `breakwater_log` (
  `position` bigint unsigned NOT NULL,
  `token` varchar(16) NOT NULL,
  `created_at` datetime(3) NOT NULL,
  `tags` mediumtext NOT NULL,
  PRIMARY KEY (`position`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `breakwater_log` (`position`, `token`, `created_at`, `tags`) VALUES
('1', '7e74d9da286a2f2a', '2027-01-02 11:49:27.166', '[]'),
('2', '1cbc4c4d03374058', '2027-01-02 11:49:29.565', '[\"@users:id=1\",\"@users:email=ADA@EXAMPLE.COM\",\"@users:covers email id\",\"@users:id=2\",\"@users:email=BO@EXAMPLE.COM\",\"@users:id=3\",\"@users:email=CY@EXAMPLE.COM\"]'),
('3', '25358b0ef5c54d5d', '2027-01-02 11:49:36.361', '[\"product:4\",\"@products:[category,id,price,status]=\",\"@products:[category,id,status]=\",\"@products:[id,sku]=\",\"@products:category[category,id,price,status]=TEA\",\"@products:category[category,id,status]=TEA\",\"@products:sku[id,sku]=IT\'S \\\"QUOTED\\\" \\\\ %_\",\"@products:covers [category,id,price,status] [category,id,status] [id,sku] category[category,id,price,status] category[category,id,status] sku[id,sku]\"]');

CREATE TABLE `breakwater_outbox` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `created_at` datetime(3) NOT NULL,
  `changes` mediumtext NOT NULL,
  `tags` mediumtext /*!80023 INVISIBLE */,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=11 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `breakwater_outbox` (`id`, `created_at`, `changes`, `tags`) VALUES
('7', '2027-01-02 11:49:37.337', '[{\"cache\":\"product\",\"keys\":[\"2\"]}]', '[\"@products:[category,id,price,status]=\",\"@products:[category,id,status]=\",\"@products:category[category,id,price,status]=FURNITURE\",\"@products:category[category,id,price,status]=TEA\",\"@products:category[category,id,status]=FURNITURE\",\"@products:category[category,id,status]=TEA\",\"@products:covers [category,id,price,status] [category,id,status] [id,sku] category[category,id,price,status] category[category,id,status] sku[id,sku]\"]'),
('8', '2027-01-02 11:49:37.570', '[]', '{\"table\": \"users\", \"values\": {\"id\": [\"32\", \"32\"], \"email\": [\"626F406578616D706C652E636F6D\", \"77616974696E67406578616D706C652E636F6D\"]}}'),
('9', '2027-01-02 11:49:37.577', '[]', '{\"table\": \"users\", \"values\": {\"id\": [\"33\"], \"email\": [\"6379406578616D706C652E636F6D\"]}}'),
('10', '2027-01-02 11:49:37.582', '[{\"cache\":\"email\",\"keys\":[\"3\"]}]', '[\"@users:email=CY@EXAMPLE.COM\",\"@users:id=3\",\"@users:covers email id\"]');

CREATE TABLE `deduction_receipts` (
  `client` varchar(64) COLLATE utf8mb4_bin NOT NULL,
  `idempotency_key` varchar(255) COLLATE utf8mb4_bin NOT NULL,
  `product_id` bigint unsigned NOT NULL,
  `quantity` int unsigned NOT NULL,
  `outcome` json DEFAULT NULL,
  `created_at` datetime(3) NOT NULL DEFAULT (utc_timestamp(3)),
  PRIMARY KEY (`client`,`idempotency_key`),
  KEY `deduction_receipts_age` (`created_at`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin;

INSERT INTO `deduction_receipts` (`client`, `idempotency_key`, `product_id`, `quantity`, `outcome`, `created_at`) VALUES
('cb223462d97a5a34126786658b88e82c', 'basket', '0', 0, '{\"id\": \"de64e816-3ce3-4c72-9064-ca2d3a4107e5\", \"kind\": \"sold\", \"items\": [{\"stock\": 6, \"version\": 3, \"quantity\": 1, \"productId\": \"4\"}], \"basket\": \"eMdWz1CpuQHujdwjfYpPgSheOPd2TDoLrxMSFlerwnM\", \"isKeyExact\": true}', '2027-01-02 11:49:35.763'),
('cb223462d97a5a34126786658b88e82c', 'sale', '4', 2, '{\"kind\": \"deducted\", \"stock\": 7, \"version\": 2, \"isKeyExact\": true}', '2027-01-02 11:49:35.705');

CREATE TABLE `migrations` (
  `id` int NOT NULL AUTO_INCREMENT,
  `timestamp` bigint NOT NULL,
  `name` varchar(255) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=7 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `migrations` (`id`, `timestamp`, `name`) VALUES
(1, '1766620700000', 'CreateProducts1766620700000'),
(2, '1766620800000', 'CreateBreakwaterTables1766620800000'),
(3, '1766620900000', 'CreateDeductionReceipts1766620900000'),
(4, '1798200000000', 'IndexProductLists1798200000000'),
(5, '1798300000000', 'AddChangeLog1798300000000'),
(6, '1798600100000', 'CreateBaskets1798600100000');

CREATE TABLE `products` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `sku` varchar(64) COLLATE utf8mb4_general_ci NOT NULL,
  `name` varchar(255) COLLATE utf8mb4_general_ci NOT NULL,
  `description` text COLLATE utf8mb4_general_ci,
  `category` varchar(100) COLLATE utf8mb4_general_ci DEFAULT NULL,
  `price` decimal(12,2) NOT NULL,
  `currency` char(3) COLLATE utf8mb4_general_ci NOT NULL DEFAULT 'USD',
  `stock` int unsigned NOT NULL DEFAULT '0',
  `images` json DEFAULT NULL,
  `status` enum('active','archived') COLLATE utf8mb4_general_ci NOT NULL DEFAULT 'active',
  `version` int unsigned NOT NULL DEFAULT '1',
  `created_at` datetime(3) NOT NULL DEFAULT (utc_timestamp(3)),
  `updated_at` datetime(3) NOT NULL DEFAULT (utc_timestamp(3)),
  PRIMARY KEY (`id`),
  UNIQUE KEY `products_sku` (`sku`),
  KEY `products_ids` (`id`),
  KEY `products_status_id` (`status`),
  KEY `products_status_price` (`status`,`price`),
  KEY `products_category_status_id` (`category`,`status`),
  KEY `products_category_status_price` (`category`,`status`,`price`),
  CONSTRAINT `products_images_list` CHECK ((json_type(`images`) = _utf8mb4'ARRAY'))
) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

INSERT INTO `products` (`id`, `sku`, `name`, `description`, `category`, `price`, `currency`, `stock`, `images`, `status`, `version`, `created_at`, `updated_at`) VALUES
('1', 'BW-00000001', 'Tidal Steel Kettle', 'The Tidal Steel Kettle, model 1. It is made in small runs and checked piece by piece before it is packed. The finish stands up to salt air, daily use and the odd knock, and looks better for a few years of wear. Wipe it with a damp cloth and let it dry away from direct heat. Every part that can wear out is sold as a spare and can be changed at home with ordinary tools. It ships within two working days in plain recycled cardboard, may be returned unused within thirty days, and is guaranteed against faults in materials and workmanship for five years.', 'kitchen', '42.99', 'USD', 153, '[\"https://images.example.com/products/1/front.jpg\", \"https://images.example.com/products/1/side.jpg\", \"https://images.example.com/products/1/detail.jpg\"]', 'active', 1, '2027-01-02 11:49:28.698', '2027-01-02 11:49:28.698'),
('2', 'BW-00000002', 'Waiting', 'The Granite Oak Stool, model 2. It is made in small runs and checked piece by piece before it is packed. The finish stands up to salt air, daily use and the odd knock, and looks better for a few years of wear. Wipe it with a damp cloth and let it dry away from direct heat. Every part that can wear out is sold as a spare and can be changed at home with ordinary tools. It ships within two working days in plain recycled cardboard, may be returned unused within thirty days, and is guaranteed against faults in materials and workmanship for five years.', 'tea', '79.99', 'USD', 206, '[\"https://images.example.com/products/2/front.jpg\", \"https://images.example.com/products/2/side.jpg\", \"https://images.example.com/products/2/detail.jpg\"]', 'active', 2, '2027-01-02 11:49:28.698', '2027-01-02 11:49:37.331'),
('3', 'BW-00000003', 'Coastal Wool Blanket', 'The Coastal Wool Blanket, model 3. It is made in small runs and checked piece by piece before it is packed. The finish stands up to salt air, daily use and the odd knock, and looks better for a few years of wear. Wipe it with a damp cloth and let it dry away from direct heat. Every part that can wear out is sold as a spare and can be changed at home with ordinary tools. It ships within two working days in plain recycled cardboard, may be returned unused within thirty days, and is guaranteed against faults in materials and workmanship for five years.', 'home', '116.99', 'USD', 259, '[\"https://images.example.com/products/3/front.jpg\", \"https://images.example.com/products/3/side.jpg\", \"https://images.example.com/products/3/detail.jpg\"]', 'active', 1, '2027-01-02 11:49:28.698', '2027-01-02 11:49:28.698'),
('4', 'it\'s \"quoted\" \\ %_', '茶壶 🫖', NULL, 'tea', '0.10', 'USD', 6, '[]', 'active', 3, '2027-01-02 11:49:35.615', '2027-01-02 11:49:35.745');

CREATE TABLE `users` (
  `id` int NOT NULL,
  `email` varchar(100) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `users` (`id`, `email`) VALUES
(1, 'ada@example.com'),
(2, 'waiting@example.com');

SET sql_mode = 'IGNORE_SPACE,ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION';

CREATE TRIGGER `breakwater_users_insert_ea22d4ec_246a75d1` AFTER INSERT ON `users` FOR EACH ROW BEGIN
  SET @breakwater_7dfb4cf6_rows = IF(@breakwater_7dfb4cf6_at = @@timestamp AND MICROSECOND(NOW(6)) > 0, @breakwater_7dfb4cf6_rows + 1, 1), @breakwater_7dfb4cf6_at = @@timestamp;
  IF @breakwater_7dfb4cf6_rows <= 500 THEN
    INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', JSON_OBJECT('table', 'users', 'values', JSON_OBJECT('email', JSON_ARRAY(HEX(LEFT(CONVERT(NEW.`email` USING utf8mb4), 100))), 'id', JSON_ARRAY(HEX(LEFT(CONVERT(NEW.`id` + 0 USING utf8mb4), 100))))));
  ELSEIF @breakwater_7dfb4cf6_rows = 501 THEN
    INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', '["@users"]');
  END IF;
END;

SET sql_mode = 'IGNORE_SPACE,ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION';

CREATE TRIGGER `breakwater_users_update_3c649293_02d8bd9d` AFTER UPDATE ON `users` FOR EACH ROW BEGIN
  SET @breakwater_7dfb4cf6_rows = IF(@breakwater_7dfb4cf6_at = @@timestamp AND MICROSECOND(NOW(6)) > 0, @breakwater_7dfb4cf6_rows + 1, 1), @breakwater_7dfb4cf6_at = @@timestamp;
  IF @breakwater_7dfb4cf6_rows <= 500 THEN
    INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', JSON_OBJECT('table', 'users', 'values', JSON_OBJECT('email', JSON_ARRAY(HEX(LEFT(CONVERT(OLD.`email` USING utf8mb4), 100)), HEX(LEFT(CONVERT(NEW.`email` USING utf8mb4), 100))), 'id', JSON_ARRAY(HEX(LEFT(CONVERT(OLD.`id` + 0 USING utf8mb4), 100)), HEX(LEFT(CONVERT(NEW.`id` + 0 USING utf8mb4), 100))))));
  ELSEIF @breakwater_7dfb4cf6_rows = 501 THEN
    INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', '["@users"]');
  END IF;
END;

SET sql_mode = 'IGNORE_SPACE,ONLY_FULL_GROUP_BY,STRICT_TRANS_TABLES,NO_ZERO_IN_DATE,NO_ZERO_DATE,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION';

CREATE TRIGGER `breakwater_users_delete_f94712f4_5d1221b8` AFTER DELETE ON `users` FOR EACH ROW BEGIN
  SET @breakwater_7dfb4cf6_rows = IF(@breakwater_7dfb4cf6_at = @@timestamp AND MICROSECOND(NOW(6)) > 0, @breakwater_7dfb4cf6_rows + 1, 1), @breakwater_7dfb4cf6_at = @@timestamp;
  IF @breakwater_7dfb4cf6_rows <= 500 THEN
    INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', JSON_OBJECT('table', 'users', 'values', JSON_OBJECT('email', JSON_ARRAY(HEX(LEFT(CONVERT(OLD.`email` USING utf8mb4), 100))), 'id', JSON_ARRAY(HEX(LEFT(CONVERT(OLD.`id` + 0 USING utf8mb4), 100))))));
  ELSEIF @breakwater_7dfb4cf6_rows = 501 THEN
    INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', '["@users"]');
  END IF;
END;
