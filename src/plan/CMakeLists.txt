stallmap_feature(UNTIMED USES run)
