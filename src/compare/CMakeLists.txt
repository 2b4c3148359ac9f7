stallmap_feature(UNTIMED USES import site)
