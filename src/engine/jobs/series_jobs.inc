// This family's part of the Catalog: ", struct Name" for each job.
, struct AppendPoints, struct BuildSeries, struct MatchSeries, struct ProfileSeries
