stallmap_feature(USES import site)
