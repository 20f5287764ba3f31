"""Train on a synthetic shop, compare with popularity, and ask for recommendations."""

import pyg_socialrec as sr
from pyg_socialrec import synthetic
from pyg_socialrec.reporting import report_text

print("A synthetic shop, in which friends share items of the one topic that they both like.\n")
model = sr.fit("shgcn", sr.SocialData.from_tables(**synthetic.shop(seed=0)), seed=0)
print(report_text(model.report))

lists = model.recommend(["u700", "u701"], k=3)
print(f"\nRecommendations\n{lists.to_string(index=False)}")
user, item = lists.loc[0, ["user", "item"]]
print(
    f"\nWhy {item} for {user}\n{model.explain(user, item, k=3).fillna('').to_string(index=False)}"
)
