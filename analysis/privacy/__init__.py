"""What may be published: the policy, the totals of withheld results, and who is left out."""
