// This family's part of the Catalog: ", struct Name" for each job.
, struct MineTopRules, struct Recommend
// basket_feed_jobs.h
, struct OpenBasketFeed, struct FeedBaskets, struct CloseBasketFeed, struct NumberFedBaskets
