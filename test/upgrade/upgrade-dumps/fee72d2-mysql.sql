-- A database as commit fee72d2 left it: no log yet, and writes that still wait in the outbox
-- because Redis was away. It stands for what users have stored, so never edit it.

CREATE TABLE `breakwater_binlog` (
  `feed` varchar(40) NOT NULL,
  `server` varchar(40) NOT NULL,
  `file` varchar(255) NOT NULL,
  `position` bigint unsigned NOT NULL,
  PRIMARY KEY (`feed`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

CREATE TABLE `breakwater_epoch` (
  `id` tinyint unsigned NOT NULL,
  `token` varchar(36) NOT NULL,
  `redis_identity` varchar(64) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `breakwater_epoch` (`id`, `token`, `redis_identity`) VALUES
(1, '34e44239-80d2-4c23-a4ef-c8a458c9a80c', 'e4ca8e8ab19f17bc0b2ab443cc491585353927c7');

CREATE TABLE `breakwater_instances` (
  `id` varchar(36) NOT NULL,
  `seen_at` datetime(3) NOT NULL,
  `watching` tinyint(1) NOT NULL DEFAULT '0',
  `report` mediumtext,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `breakwater_instances` (`id`, `seen_at`, `watching`, `report`) VALUES
('89414531-c653-4def-afd7-674c0f73785a', '2027-01-02 18:31:26.756', 0, NULL);

CREATE TABLE `breakwater_outbox` (
  `id` bigint unsigned NOT NULL AUTO_INCREMENT,
  `created_at` datetime(3) NOT NULL,
  `changes` mediumtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=10 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `breakwater_outbox` (`id`, `created_at`, `changes`) VALUES
('7', '2027-01-02 18:31:24.216', '[{\"cache\":\"product\",\"keys\":[\"2\"]}]'),
('8', '2027-01-02 18:31:24.258', '[{\"cache\":\"product\",\"keys\":[\"3\"]}]'),
('9', '2027-01-02 18:31:24.321', '[{\"cache\":\"product\",\"keys\":[\"9007199254740999\"]}]');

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
('cb223462d97a5a34126786658b88e82c', 'Sale-1', '1', 2, '{\"kind\": \"deducted\", \"stock\": 151, \"version\": 2}', '2027-01-02 18:31:22.877'),
('cb223462d97a5a34126786658b88e82c', 'no-product', '999', 1, '{\"kind\": \"no-product\"}', '2027-01-02 18:31:23.002'),
('cb223462d97a5a34126786658b88e82c', 'sale-1', '1', 1000000, '{\"kind\": \"too-little\", \"stock\": 151}', '2027-01-02 18:31:22.939');

CREATE TABLE `migrations` (
  `id` int NOT NULL AUTO_INCREMENT,
  `timestamp` bigint NOT NULL,
  `name` varchar(255) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB AUTO_INCREMENT=4 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_0900_ai_ci;

INSERT INTO `migrations` (`id`, `timestamp`, `name`) VALUES
(1, '1766620700000', 'CreateProducts1766620700000'),
(2, '1766620800000', 'CreateBreakwaterTables1766620800000'),
(3, '1766620900000', 'CreateDeductionReceipts1766620900000');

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
  CONSTRAINT `products_images_list` CHECK ((json_type(`images`) = _utf8mb4'ARRAY'))
) ENGINE=InnoDB AUTO_INCREMENT=9007199254741000 DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;

INSERT INTO `products` (`id`, `sku`, `name`, `description`, `category`, `price`, `currency`, `stock`, `images`, `status`, `version`, `created_at`, `updated_at`) VALUES
('1', 'BW-00000001', 'Tidal Steel Kettle', 'The Tidal Steel Kettle, model 1. It is made in small runs and checked piece by piece before it is packed. The finish stands up to salt air, daily use and the odd knock, and looks better for a few years of wear. Wipe it with a damp cloth and let it dry away from direct heat. Every part that can wear out is sold as a spare and can be changed at home with ordinary tools. It ships within two working days in plain recycled cardboard, may be returned unused within thirty days, and is guaranteed against faults in materials and workmanship for five years.', 'kitchen', '42.99', 'USD', 151, '[\"https://images.example.com/products/1/front.jpg\", \"https://images.example.com/products/1/side.jpg\", \"https://images.example.com/products/1/detail.jpg\"]', 'active', 2, '2027-01-02 18:31:16.180', '2027-01-02 18:31:22.885'),
('2', 'BW-00000002', 'Renamed', 'The Granite Oak Stool, model 2. It is made in small runs and checked piece by piece before it is packed. The finish stands up to salt air, daily use and the odd knock, and looks better for a few years of wear. Wipe it with a damp cloth and let it dry away from direct heat. Every part that can wear out is sold as a spare and can be changed at home with ordinary tools. It ships within two working days in plain recycled cardboard, may be returned unused within thirty days, and is guaranteed against faults in materials and workmanship for five years.', 'furniture', '79.99', 'USD', 206, '[\"https://images.example.com/products/2/front.jpg\", \"https://images.example.com/products/2/side.jpg\", \"https://images.example.com/products/2/detail.jpg\"]', 'active', 2, '2027-01-02 18:31:16.180', '2027-01-02 18:31:24.207'),
('9007199254740993', 'BY-HAND', 'By hand', NULL, NULL, '0.10', 'USD', 0, NULL, 'active', 1, '2027-01-02 18:31:16.244', '2027-01-02 18:31:16.244'),
('9007199254740994', 'it\'s \"quoted\" \\ %_', '茶壶 🫖 ابريق', NULL, NULL, '0.00', 'USD', 4294967295, '[]', 'active', 1, '2027-01-02 18:31:22.528', '2027-01-02 18:31:22.528'),
('9007199254740995', '007', 'Café </script>', NULL, NULL, '9999999999.99', 'JPY', 0, '[]', 'active', 1, '2027-01-02 18:31:22.639', '2027-01-02 18:31:22.639'),
('9007199254740996', 'LONG', 'nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn', 'é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€é\0\n\t€', NULL, '0.50', 'USD', 0, '[]', 'active', 1, '2027-01-02 18:31:22.712', '2027-01-02 18:31:22.712'),
('9007199254740997', 'EMPTY', 'null', '', NULL, '1.00', 'USD', 0, '[]', 'active', 1, '2027-01-02 18:31:22.760', '2027-01-02 18:31:22.760'),
('9007199254740998', 'OLD', 'Old', NULL, NULL, '1.00', 'USD', 0, '[\"https://example.com/ä?a=%22\"]', 'archived', 1, '2027-01-02 18:31:22.819', '2027-01-02 18:31:22.819'),
('9007199254740999', 'LAST', 'Last', NULL, NULL, '1.00', 'USD', 0, '[]', 'active', 1, '2027-01-02 18:31:24.312', '2027-01-02 18:31:24.312');
