stallmap_feature(USES compare gpu links peer site)
