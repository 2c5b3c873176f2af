"""One comment per dbt project on a GitHub pull request or a GitLab merge request."""

from dbt_bcp.forges.comment import Posted, body_limit, marker, post_comment
from dbt_bcp.forges.environment import find_pull_request
from dbt_bcp.forges.pull_request import PullRequest
from dbt_bcp.forges.transport import RetryPolicy

__all__ = [
    "Posted",
    "PullRequest",
    "RetryPolicy",
    "body_limit",
    "find_pull_request",
    "marker",
    "post_comment",
]
